// A Lease holds its Namespace for as long as someone renews it. A controller that has just been deleted leaves a fresh one too.
import { LRUCache } from 'lru-cache';
import { valueAt } from '../../model/core/index.js';
import type { KubeObject } from '../objects/object.js';
import { textAt } from '../objects/paths.js';

/** Leader election uses 15 s, and a Lease that lasts much longer is not waited out. */
const LONGEST_WAIT_MS = 150_000;

/** By uid, the time of the renewal that was seen first. */
const firstSeen = new LRUCache<string, string>({ max: 10_000, ttl: 2 * LONGEST_WAIT_MS });

/** The workloads and Pods that this process has deleted lately, as `namespace/name`. */
const stopped = new LRUCache<string, true>({ max: 10_000, ttl: 3_600_000 });

export const noteStopped = ({ namespace, name }: { namespace: string; name: string }): void =>
  void stopped.set(`${namespace}/${name}`, true);

/** A holder's identity begins with the name of its Pod, and so with that of its workload. */
export function namesInHolder(lease: KubeObject): string[] {
  const words = (textAt(lease, 'spec.holderIdentity').split('_')[0] ?? '').split('-');
  return words.map((_, count) => words.slice(0, words.length - count).join('-'));
}

const timeLeft = (lease: KubeObject): number =>
  Date.parse(textAt(lease, 'spec.renewTime')) +
  1000 * Number(valueAt(lease, ['spec', 'leaseDurationSeconds'])) -
  Date.now();

export const isExpired = (lease: KubeObject): boolean =>
  !textAt(lease, 'spec.holderIdentity') || !(timeLeft(lease) > 0);

export const outlastsWait = (lease: KubeObject): boolean => timeLeft(lease) > LONGEST_WAIT_MS;

/** `unclear` until the Lease is renewed or runs out. */
export function leaseState(lease: KubeObject): 'free' | 'renewed' | 'unclear' {
  const { uid = '', namespace } = lease.metadata;
  if (isExpired(lease) || namesInHolder(lease).some((name) => stopped.has(`${namespace}/${name}`))) return 'free';
  const renewal = textAt(lease, 'spec.renewTime');
  if (!firstSeen.has(uid)) firstSeen.set(uid, renewal);
  return outlastsWait(lease) || firstSeen.get(uid) !== renewal ? 'renewed' : 'unclear';
}
