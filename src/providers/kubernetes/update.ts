import {
  changeOwners,
  controlledFields,
  ignoring,
  isAutoscaled,
  type KubeObject,
  type LiveObject,
  leftoverFields,
  type ManagedFields,
  type ObjectSpec,
  REPLICAS,
  refOf,
  withLiveFields,
} from '../../kube/index.js';
import { valueAt } from '../../model/core/index.js';
import type { Subject } from '../contract/index.js';
import { type History, handleIn } from './handle.js';
import { asSent, type Endpoint, send } from './send.js';

/** The requests that bring a live object to its manifest. */
export interface Update {
  /** The `managedFields` to write before the apply, if the owners of fields have to change. */
  owners?: ManagedFields[];
  body: KubeObject;
  /** The fields of `body` that were copied from the live object. */
  controlled: string[];
  /** An autoscaler that the input does not declare overrides the manifest's replicas. */
  autoscaled: boolean;
}

const needsTakeOver = ({ uid, handle }: Subject<ObjectSpec>, live: LiveObject): boolean =>
  uid !== live.metadata.uid || !handleIn(handle).takenOver;

/** Whether an update is right whatever the live object holds, so that it need not be read first. */
export const isBlindUpdateSafe = ({ spec: { object, settings }, handle }: Subject<ObjectSpec>): boolean =>
  handleIn(handle).takenOver === true &&
  object.spec === undefined &&
  controlledFields(object, settings?.ignore).length === 0;

/** Works out an update, and changes nothing. `isLeaving` says whether an autoscaler is an orphan of this run. */
export async function planUpdate(
  { connection, resource }: Endpoint,
  subject: Subject<ObjectSpec>,
  live: LiveObject,
  isLeaving?: (key: string) => Promise<boolean>,
): Promise<Update> {
  const { object, settings: { ignore = [] } = {} } = subject.spec;
  const isScaled = !ignore.includes(REPLICAS) && (await isAutoscaled(connection, refOf(subject.spec), live, isLeaving));
  const all = controlledFields(object, isScaled ? [...ignore, REPLICAS] : ignore, live);
  // Replicas that the manifest has dropped are given up, not copied. Otherwise they would fall to the default of one on
  // the day that the autoscaler goes.
  const handsOver = all.includes(REPLICAS) && valueAt(object, ['spec', 'replicas']) == null;
  const controlled = handsOver ? all.filter((pointer) => pointer !== REPLICAS) : all;
  const owners = changeOwners(live, {
    takeOver: needsTakeOver(subject, live),
    seize: leftoverFields(object, live),
    release: handsOver ? { 'f:spec': { 'f:replicas': {} } } : {},
  });
  const body = withLiveFields(asSent(object, resource, { uid: live.metadata.uid }), live, controlled);
  return { owners, body, controlled, autoscaled: isScaled && !handsOver };
}

/** Updates the object as it was read. Returns undefined if it has changed since, and has to be read again. */
export async function updateObject(
  endpoint: Endpoint,
  subject: Subject<ObjectSpec>,
  read: LiveObject,
  isLeaving: (key: string) => Promise<boolean>,
): Promise<{ live: LiveObject; history: History } | undefined> {
  const { owners, body, controlled, autoscaled } = await planUpdate(endpoint, subject, read, isLeaving);
  try {
    const { resourceVersion } = (owners ? await writeOwners(endpoint, read, owners) : read).metadata;
    // A value that was copied must not overwrite a newer one.
    const precondition = controlled.length > 0 && { resourceVersion };
    let live = await send(endpoint, { ...body, metadata: { ...body.metadata, ...precondition } });
    // Only now is it known which of the manifest's fields others own too.
    const sole = needsTakeOver(subject, read) && changeOwners(live, { takeOver: true });
    if (sole) live = await writeOwners(endpoint, live, sole);
    return { live, history: { takenOver: true, autoscaled: autoscaled || undefined } };
  } catch (error) {
    return ignoring(409)(error);
  }
}

function writeOwners(
  { connection, resource, signal }: Endpoint,
  { metadata }: LiveObject,
  managedFields: ManagedFields[],
): Promise<LiveObject> {
  const change = { metadata: { resourceVersion: metadata.resourceVersion, managedFields } };
  return connection.patch(resource, metadata, change, signal);
}
