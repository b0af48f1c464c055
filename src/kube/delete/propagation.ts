import { isJsonObject } from '../../model/core/index.js';
import type { Connection, DeleteOptions } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import type { Located } from '../live/locate.js';
import { selectorOf } from '../live/pods.js';
import { builtIn, JOBS, PODS } from '../objects/built-in.js';
import { type GroupKind, kindName, type LiveObject } from '../objects/object.js';

/**
 * The kind that each workload's controller creates. A workload counts as gone only when those children are, because
 * they still use its dependencies.
 */
const CHILD_KINDS = new Map<string, Resource>([
  ['Deployment.apps', builtIn('apps/v1', 'ReplicaSet')],
  ['CronJob.batch', JOBS],
  ['ReplicaSet.apps', PODS],
  ['StatefulSet.apps', PODS],
  ['DaemonSet.apps', PODS],
  ['Job.batch', PODS],
  ['ReplicationController', PODS],
]);

export const isWorkload = (kind: GroupKind): boolean => CHILD_KINDS.has(kindName(kind));

/** The metadata of what a workload's controller has created. Returns undefined if the account may not list that. */
export async function childrenOf(
  connection: Connection,
  { resource, live }: Located,
  signal?: AbortSignal,
): Promise<LiveObject[] | undefined> {
  const children = CHILD_KINDS.get(kindName(resource));
  if (!children) return [];
  const where = { namespace: live.metadata.namespace, labelSelector: selectorOf(live), metadataOnly: true, signal };
  const candidates = await connection.list(children, where).catch(ignoring(403));
  return candidates?.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === live.metadata.uid));
}

/**
 * Chooses foreground deletion, which keeps an object until its children are gone, only for workloads that have
 * children. It needs a running garbage collector, and it would delete a custom resource's children before the
 * operator's finalizer has run.
 */
export async function propagationFor(
  connection: Connection,
  found: Located,
  signal?: AbortSignal,
): Promise<DeleteOptions['propagationPolicy']> {
  const children = await childrenOf(connection, found, signal);
  return (children ? children.length > 0 : hasBeenSeen(found.live)) ? 'Foreground' : 'Background';
}

/** Whether a controller has reported on the workload. Until then its status has only zeros. */
const hasBeenSeen = ({ status }: LiveObject): boolean => isJsonObject(status) && Object.values(status).some(Boolean);
