import { valueAt } from '../../model/core/index.js';
import { ignoring } from '../api/errors.js';
import { isAutoscaled } from '../fields/autoscalers.js';
import { controlledFields, REPLICAS } from '../fields/controlled.js';
import { leftoverFields } from '../fields/leftovers.js';
import { changeOwners } from '../fields/owners.js';
import { withLiveFields } from '../fields/pointers.js';
import { creatorOf, withCreator } from '../objects/creator.js';
import { type KubeObject, type LiveObject, type ManagedFields, type ObjectSpec, refOf } from '../objects/object.js';
import { refuseFluxVariables } from './flux-values.js';
import { asSent, type Endpoint, send } from './send.js';

/** An object to apply, with what its record says about a live object of that name. */
export interface Intent {
  spec: ObjectSpec;
  /** Whether the fields of its former deploy tool are still to be taken over. The default is true. */
  needsTakeOver?(live: LiveObject): boolean;
  /** Send the update even if the object has changed since it was read. For one that changes all the time. */
  mayBeStale?: boolean;
  /** Whether it is a Namespace that Coppice only uses. */
  isBorrowed?(live: LiveObject): boolean;
}

/** The requests that bring a live object to its manifest. */
export interface UpdateRequests {
  /** The `managedFields` to write before the apply, if the owners of fields have to change. */
  owners?: ManagedFields[];
  body: KubeObject;
  /** The fields of `body` that were copied from the live object. */
  controlled: string[];
  /** An autoscaler that the input does not declare overrides the manifest's replicas. */
  autoscaled: boolean;
}

/** Works out an update, and changes nothing. `isLeaving` says whether an autoscaler is an orphan of this run. */
export async function planUpdate(
  { connection, resource, manager }: Endpoint,
  intent: Intent,
  live: LiveObject,
  isLeaving?: (key: string) => Promise<boolean>,
): Promise<UpdateRequests> {
  const { object, settings: { ignore = [] } = {} } = intent.spec;
  refuseFluxVariables(object, live);
  const isScaled = !ignore.includes(REPLICAS) && (await isAutoscaled(connection, refOf(intent.spec), live, isLeaving));
  const all = controlledFields(object, isScaled ? [...ignore, REPLICAS] : ignore, live);
  // Replicas that the manifest has dropped are given up, not copied. Otherwise they would fall to the default of one on
  // the day that the autoscaler goes.
  const handsOver = all.includes(REPLICAS) && valueAt(object, ['spec', 'replicas']) == null;
  const controlled = handsOver ? all.filter((pointer) => pointer !== REPLICAS) : all;
  const owners = changeOwners(live, {
    manager,
    takeOver: intent.needsTakeOver?.(live) ?? true,
    seize: leftoverFields(object, live),
    disown: handsOver ? { 'f:spec': { 'f:replicas': {} } } : {},
  });
  const marked = withCreator(object, intent.spec.release ? undefined : creatorOf(live.metadata));
  const body = withLiveFields(asSent(marked, resource, { uid: live.metadata.uid }), live, controlled);
  return { owners, body, controlled, autoscaled: isScaled && !handsOver };
}

/** Updates the object as it was read. Returns undefined if it has changed since, and has to be read again. */
export async function updateObject(
  endpoint: Endpoint,
  intent: Intent,
  read: LiveObject,
  isLeaving: (key: string) => Promise<boolean>,
): Promise<{ live: LiveObject; autoscaled: boolean } | undefined> {
  const { owners, body, controlled, autoscaled } = await planUpdate(endpoint, intent, read, isLeaving);
  try {
    const { resourceVersion } = (owners ? await writeOwners(endpoint, read, owners) : read).metadata;
    // A value that was copied must not overwrite a newer one, nor an update an object that has changed hands.
    const precondition = (controlled.length > 0 || !intent.mayBeStale) && { resourceVersion };
    let live = await send(endpoint, { ...body, metadata: { ...body.metadata, ...precondition } });
    // The apply's answer shows which of the manifest's fields have other owners too, so those are taken over after it.
    const sole =
      (intent.needsTakeOver?.(read) ?? true) && changeOwners(live, { takeOver: true, manager: endpoint.manager });
    if (sole) live = await writeOwners(endpoint, live, sole);
    return { live, autoscaled };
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
