import {
  connectTo,
  hasCode,
  type InputObject,
  locate,
  NAMESPACE,
  type ObjectSpec,
  objectKey,
  thingOf,
} from '../../../kube/index.js';
import type { ExpandContext, FlatItem, Thing } from '../../../model/input/index.js';
import type { ManifestsSpec } from './manifests.js';

/**
 * Returns a thing for each missing Namespace that `createNamespace` asks for. Such a Namespace remains declared while
 * objects are in it, and is then deleted if it is empty. One that exists already gets no thing, so that its owner can still delete it.
 */
export async function createdNamespaces(
  objects: InputObject[],
  items: FlatItem<ManifestsSpec>[],
  plan: ExpandContext,
): Promise<Thing<ObjectSpec>[]> {
  const asking = new Set(
    items.filter(({ spec }) => spec.createNamespace ?? plan.createNamespace).map(({ path }) => path),
  );
  const needed = new Map<string, InputObject>();
  const declared = new Set<string>();
  const seen = new Set<string>();
  for (const { key, ref, context, item = '', facts } of objects) {
    if (ref.kind === NAMESPACE.kind) declared.add(key);
    const place = `${ref.namespace}/${item}`;
    if (!ref.namespace || seen.has(place)) continue;
    seen.add(place);
    const namespace = { ...NAMESPACE, cluster: ref.cluster, namespace: '', name: ref.namespace };
    const namespaceKey = objectKey(namespace);
    if (!asking.has(item) && !wasCreated(namespaceKey, plan)) continue;
    const object = { apiVersion: NAMESPACE.version, kind: NAMESPACE.kind, metadata: { name: ref.namespace } };
    const own = { created: true, ...(facts?.viaDefault && { viaDefault: true }) };
    needed.set(namespaceKey, { key: namespaceKey, ref: namespace, object, context, facts: own });
  }
  const things = [...needed.values()].map(async (namespace): Promise<Thing<ObjectSpec>[]> => {
    if (declared.has(namespace.key) || !(wasCreated(namespace.key, plan) || (await isMissing(namespace, plan))))
      return [];
    return [thingOf(namespace)];
  });
  return (await Promise.all(things)).flat();
}

const wasCreated = (key: string, plan: ExpandContext): boolean => plan.recorded.get(key)?.facts?.created === true;

/** An account that may not read a Namespace usually works in one that someone else has made for it. */
async function isMissing({ ref, context }: InputObject, plan: ExpandContext): Promise<boolean> {
  if (plan.offline) return true;
  try {
    const found = await locate(await connectTo({ cluster: ref.cluster, context }), ref);
    return !found || found.live.metadata.deletionTimestamp !== undefined;
  } catch (error) {
    if (hasCode(error, 403)) return false;
    throw error;
  }
}
