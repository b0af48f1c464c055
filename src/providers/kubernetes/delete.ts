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

/**
 * The kind that each workload's controller creates. A workload counts as gone only when those children are, because
 * they still use its dependencies.
 */
const CHILD_KINDS = new Map<string, GroupKind & { version: string }>([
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
  return readThenDelete(connection, step, refusal);
}

/**
 * Deletes an unchanged object in one request, and returns whether it is gone. The preconditions replace a read: the
 * same resourceVersion proves that nobody added a keep marker, and the same uid proves that this is the right cluster.
 */
async function deleteUntouched(connection: Connection, { spec, uid, handle, signal }: ObjectStep): Promise<boolean> {
  const ref = refOf(spec);
  const { resourceVersion } = handleIn(handle);
  if (!uid || !resourceVersion || isContainer(ref) || CHILD_KINDS.has(kindName(ref))) return false;
  const resource = await connection.discovery.resource(ref);
  const options: DeleteOptions = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
  return resource !== undefined && connection.delete(resource, ref, options, signal);
}

/**
 * After this many conflicts the resourceVersion precondition is dropped, or an object that changes constantly could
 * never be deleted.
 */
const MAX_CONFLICTS = 3;

/**
 * Reads the object, then deletes it. `refusal` is the error of an earlier delete request. It is thrown unless the
 * object turns out to be gone, terminating or marked to be kept.
 */
async function readThenDelete(connection: Connection, step: ObjectStep, refusal?: ApiError): Promise<Deleted> {
  const { signal, finalizer } = step;
  const ref = refOf(step.spec);
  for (let round = 0; ; round++) {
    const found = await locate(connection, ref, signal);
    if (!found) return 'gone';
    const { resource, live } = found;
    if (!isOurs(step, live.metadata)) {
      // A different uid may mean that the context now leads to another cluster, so check that before reporting "gone".
      await confirmCluster(connection, ref.cluster, signal);
      return 'gone';
    }
    const mayGoOn = round <= MAX_CONFLICTS;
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
      preconditions: round < MAX_CONFLICTS ? { uid, resourceVersion } : { uid },
      propagationPolicy: await propagationFor(connection, found, signal),
    };
    if (await connection.delete(resource, ref, options, signal).catch(ignoring(404, 409))) return 'gone';
  }
}

/**
 * Chooses foreground deletion, which keeps an object until its children are gone, only for workloads that have
 * children. It needs a running garbage collector, and it would delete a custom resource's children before the
 * operator's finalizer has run.
 */
async function propagationFor(
  connection: Connection,
  { resource, live }: Located,
  signal?: AbortSignal,
): Promise<DeleteOptions['propagationPolicy']> {
  const made = CHILD_KINDS.get(kindName(resource));
  const children = made && (await connection.discovery.resource(made));
  if (!children) return 'Background';
  const where = { namespace: live.metadata.namespace, labelSelector: selectorOf(live), metadataOnly: true, signal };
  const candidates = await connection.list(children, where).catch(ignoring(403));
  const isOwned = ({ metadata }: LiveObject): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === live.metadata.uid) === true;
  return (candidates?.some(isOwned) ?? hasBeenSeen(live)) ? 'Foreground' : 'Background';
}

/** Whether a controller has reported on the workload. Until then its status holds only zeros. */
const hasBeenSeen = ({ status }: LiveObject): boolean => isJsonObject(status) && Object.values(status).some(Boolean);

function selectorOf(workload: LiveObject): string {
  const labels = valueAt(workload, ['spec', 'selector', 'matchLabels']);
  return Object.entries(isJsonObject(labels) ? labels : {})
    .map((label) => label.join('='))
    .join();
}
