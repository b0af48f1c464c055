import { LRUCache } from 'lru-cache';
import type { Cause, Finalizer } from '../../model/core/index.js';
import { cached } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { sharedDeadline } from '../api/shared-call.js';
import { NAMESPACES } from '../objects/built-in.js';
import { conditionsOf, describeCondition } from '../objects/conditions.js';
import { type LiveObject, NAMESPACE } from '../objects/object.js';

const EXPLAINED: Record<string, string> = {
  foregroundDeletion: 'the garbage collector is deleting its Pods',
  'kubernetes.io/pvc-protection': 'a Pod still uses it',
  'kubernetes.io/pv-protection': 'a claim is still bound to it',
  'customresourcecleanup.apiextensions.k8s.io': 'objects of its kind remain',
};

const finalizerNamed = (name: string): Finalizer =>
  Object.hasOwn(EXPLAINED, name) ? { name, isBuiltIn: true } : { name };

const describeFinalizer = ({ name, isBuiltIn }: Finalizer): string =>
  isBuiltIn ? `finalizer ${name} (${EXPLAINED[name]})` : `finalizer ${name}`;

const describeController = ({ name, controller, isRunning }: Finalizer): string =>
  controller
    ? `The controller of ${name} is ${controller}, which ${isRunning ? 'is running: see its log' : 'has no ready Pod'}`
    : `No controller of ${name} was found in the cluster`;

/** What a terminating object waits for, such as a finalizer, as a deletion's answer. */
export function pendingDeletion(live: LiveObject, known: Finalizer[] = []): { pending: string; cause: Cause } {
  const finalizers = (live.metadata.finalizers ?? []).map(
    (name) => known.find((each) => each.name === name) ?? finalizerNamed(name),
  );
  const reasons = finalizers.map(describeFinalizer);
  const hasContents = live.kind === NAMESPACE.kind && live.apiVersion === NAMESPACE.version;
  if (hasContents) reasons.push(...namespaceBlockers(live));
  const usual = hasContents ? 'the namespace controller to empty it' : 'its grace period to end';
  return {
    pending: [`it is terminating and waits for ${reasons.join('; ') || usual}`, ...known.map(describeController)].join(
      '. ',
    ),
    cause: { kind: 'terminating', finalizers },
  };
}

export const whyStillThere = (live: LiveObject): string => pendingDeletion(live).pending;

function namespaceBlockers(namespace: LiveObject): string[] {
  const blocking = conditionsOf(namespace).filter(({ status }) => status === 'True');
  return blocking.map((condition) => {
    const isDiscovery = condition.type === 'NamespaceDeletionDiscoveryFailure';
    const down = isDiscovery ? [...(condition.message ?? '').matchAll(/ ([\w.-]+)\/(v\w+):/g)] : [];
    const services = new Set(down.map(([, group, version]) => `APIService ${version}.${group}`));
    return `${[...services].join(', ') || 'its contents'}: ${describeCondition(condition)}`;
  });
}

/** Removes this one finalizer from a terminating object. Does nothing if the object has changed meanwhile. */
export async function removeFinalizer(
  connection: Connection,
  resource: Resource,
  { metadata }: LiveObject,
  finalizer: string,
  signal?: AbortSignal,
): Promise<void> {
  if (!metadata.deletionTimestamp || !metadata.finalizers?.includes(finalizer)) return;
  const finalizers = metadata.finalizers.filter((name) => name !== finalizer);
  const change = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
  await connection.patch(resource, metadata, change, signal).catch(ignoring(404, 409));
}

const namespaceReads = new LRUCache<string, Promise<LiveObject | undefined>>({ max: 1000, ttl: 500 });

/**
 * Returns an explanation if the Namespace is terminating, and undefined otherwise. The answer is cached for half a
 * second, so that many steps share one request.
 */
export async function whyNamespaceCloses(connection: Connection, name: string): Promise<string | undefined> {
  const namespace = await cached(namespaceReads, `${name}/${connection.description}`, () =>
    connection.get(NAMESPACES, { name }, { signal: sharedDeadline() }).catch(ignoring(403)),
  );
  return namespace?.metadata.deletionTimestamp && `its Namespace ${name}: ${whyStillThere(namespace)}`;
}
