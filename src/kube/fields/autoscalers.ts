import { LRUCache } from 'lru-cache';
import { cached, valueAt } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { sharedDeadline } from '../api/shared-call.js';
import { builtIn } from '../objects/built-in.js';
import { type KubeObject, type ObjectRef, objectKey } from '../objects/object.js';
import { autoscaledKeys } from './controlled.js';

const HPAS = builtIn('autoscaling/v1', 'HorizontalPodAutoscaler');

/** By the key of a workload, the key of its autoscaler. */
type Autoscalers = Map<string, string>;

/** One list serves a burst of steps. */
const lists = new LRUCache<string, Promise<Autoscalers | undefined>>({ max: 1000, ttl: 300, ttlResolution: 0 });

/**
 * Whether a live HorizontalPodAutoscaler scales this workload, whoever created it. `isLeaving` says whether the
 * autoscaler with a key is about to be deleted, in which case it does not count.
 */
export async function isAutoscaled(
  connection: Connection,
  ref: ObjectRef,
  live: KubeObject,
  isLeaving?: (key: string) => Promise<boolean>,
): Promise<boolean> {
  if (!ref.namespace || valueAt(live, ['spec', 'replicas']) === undefined) return false;
  const place = `${ref.cluster}/${ref.namespace}/${connection.description}`;
  const autoscalers = await cached(lists, place, () => listAutoscalers(connection, ref));
  // An account that may not list autoscalers can still see who scaled the workload last.
  if (!autoscalers) return wasScaledByController(live);
  const key = autoscalers.get(objectKey(ref));
  return key !== undefined && !(await isLeaving?.(key));
}

const wasScaledByController = ({ metadata }: KubeObject): boolean =>
  (metadata.managedFields ?? []).some(
    ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
  );

async function listAutoscalers(connection: Connection, where: ObjectRef): Promise<Autoscalers | undefined> {
  const { cluster, namespace } = where;
  const listed = await connection.list(HPAS, { namespace, signal: sharedDeadline() }).catch(ignoring(403, 404));
  const pairs = listed?.flatMap((object) => {
    const ref = { ...HPAS, cluster, namespace, name: object.metadata.name };
    return [...autoscaledKeys([{ ref, object }])].map((target) => [target, objectKey(ref)] as const);
  });
  return pairs && new Map(pairs);
}
