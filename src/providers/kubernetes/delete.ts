import type { Connection, DeleteOptions } from '../../kube/index.js';
import {
  ApiError,
  checkCascade,
  confirmCluster,
  connectTo,
  type GroupKind,
  hasCode,
  ignoring,
  isContainer,
  kindName,
  type LiveObject,
  type Located,
  locate,
  type ObjectSpec,
  refOf,
  removeFinalizer,
  whyKept,
  whyStillThere,
} from '../../kube/index.js';
import { isJsonObject, valueAt } from '../../model/core/index.js';
import type { Deleted, Step } from '../contract/index.js';
import { handleIn, isOurs } from './handle.js';

type ObjectStep = Step<ObjectSpec>;

const POD = { group: '', version: 'v1', kind: 'Pod' };

/** What each workload makes. A workload is not gone while those run, for they still use what it depends on. */
const OFFSPRING = new Map<string, GroupKind & { version: string }>([
  ['Deployment.apps', { group: 'apps', version: 'v1', kind: 'ReplicaSet' }],
  ['CronJob.batch', { group: 'batch', version: 'v1', kind: 'Job' }],
  ['ReplicaSet.apps', POD],
  ['StatefulSet.apps', POD],
  ['DaemonSet.apps', POD],
  ['Job.batch', POD],
  ['ReplicationController', POD],
]);

export async function deleteObject(step: ObjectStep): Promise<Deleted> {
  const ref = refOf(step.spec);
  const kept = handleIn(step.handle).borrowed ? 'it existed already' : whyKept(ref, step.spec.object.metadata);
  if (kept) return { abandoned: kept };
  const connection = await connectTo(step.spec, step.signal);
  let refusal: ApiError | undefined;
  try {
    if (await deleteUntouched(connection, step)) return 'gone';
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (!hasCode(error, 404, 409)) refusal = error;
  }
  return deleteAfterLooking(connection, step, refusal);
}

/**
 * The common case, in one request. An object that still has its recorded version has gained no marker, and a server
 * that accepts its uid is the right cluster.
 */
async function deleteUntouched(connection: Connection, { spec, uid, handle, signal }: ObjectStep): Promise<boolean> {
  const ref = refOf(spec);
  const { resourceVersion } = handleIn(handle);
  if (!uid || !resourceVersion || isContainer(ref) || OFFSPRING.has(kindName(ref))) return false;
  const resource = await connection.discovery.resource(ref);
  const options: DeleteOptions = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
  return resource !== undefined && connection.delete(resource, ref, options, signal);
}

/** After this many, the version is left out of the precondition: an object that never rests must be deleted too. */
const MOST_CONFLICTS = 3;

/** `refusal` stands unless the object turns out to need no deleting. */
async function deleteAfterLooking(connection: Connection, step: ObjectStep, refusal?: ApiError): Promise<Deleted> {
  const { signal, finalizer } = step;
  const ref = refOf(step.spec);
  for (let round = 0; ; round++) {
    const found = await locate(connection, ref, signal);
    if (!found) return 'gone';
    const { resource, live } = found;
    if (!isOurs(step, live.metadata)) {
      // Another uid under this name is no more proof than a "not found".
      await confirmCluster(connection, ref.cluster, signal);
      return 'gone';
    }
    const mayGoOn = round <= MOST_CONFLICTS;
    if (live.metadata.deletionTimestamp) {
      if (!mayGoOn || !finalizer || !live.metadata.finalizers?.includes(finalizer))
        return { pending: whyStillThere(live) };
      await removeFinalizer(connection, resource, live, finalizer, signal);
      continue;
    }
    const kept = whyKept(ref, live.metadata);
    if (kept) return { abandoned: kept };
    if (refusal) throw refusal;
    if (!mayGoOn) return { pending: 'the server accepted its deletion, but it is still there' };
    const obstacle = await checkCascade(connection, ref, live, { claims: (keys) => step.claims(keys), signal });
    if (obstacle) return obstacle;

    const { uid, resourceVersion } = live.metadata;
    const options: DeleteOptions = {
      preconditions: round < MOST_CONFLICTS ? { uid, resourceVersion } : { uid },
      propagationPolicy: await propagationFor(connection, found, signal),
    };
    if (await connection.delete(resource, ref, options, signal).catch(ignoring(404, 409))) return 'gone';
  }
}

/**
 * Foreground keeps an object until what it made is gone. It is kept to workloads that made something: it needs the
 * garbage collector, and it would take a custom resource's children away before its operator's finalizer has run.
 */
async function propagationFor(
  connection: Connection,
  { resource, live }: Located,
  signal?: AbortSignal,
): Promise<DeleteOptions['propagationPolicy']> {
  const made = OFFSPRING.get(kindName(resource));
  const offspring = made && (await connection.discovery.resource(made));
  if (!offspring) return 'Background';
  const where = { namespace: live.metadata.namespace, labelSelector: selectorOf(live), metadataOnly: true, signal };
  const candidates = await connection.list(offspring, where).catch(ignoring(403));
  const isOwned = ({ metadata }: LiveObject): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === live.metadata.uid) === true;
  return (candidates?.some(isOwned) ?? hasBeenSeen(live)) ? 'Foreground' : 'Background';
}

/** Until its controller has reported on a workload, its status has nothing but zeros. */
const hasBeenSeen = ({ status }: LiveObject): boolean => isJsonObject(status) && Object.values(status).some(Boolean);

function selectorOf(workload: LiveObject): string {
  const labels = valueAt(workload, ['spec', 'selector', 'matchLabels']);
  return Object.entries(isJsonObject(labels) ? labels : {})
    .map((label) => label.join('='))
    .join();
}
