import { passingOver, valueAt } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { ApiError } from '../api/errors.js';
import { isClusterScoped } from '../objects/built-in.js';
import { placed } from '../objects/declared.js';
import { definedBy } from '../objects/definition.js';
import { isCrd } from '../objects/kinds.js';
import { type GroupKind, type KubeObject, kindName, kindOf, parseObjectKey, refOf } from '../objects/object.js';
import type { ItemTarget } from './clusters.js';

export interface KindInfo {
  /** Undefined if the scope is unknown, as for a kind that an earlier item will install. */
  namespaced?: boolean;
  /** The name of the kind's CustomResourceDefinition, if it has one. */
  definition?: string;
}

export const kindKey = (cluster: string, of: GroupKind): string => `${cluster}/${kindName(of)}`;

/**
 * Finds the scope and CRD of each object's kind, keyed by `kindKey`. It asks the CRDs in the input and its charts first, then the
 * cluster, then the inventory.
 */
export async function learnKinds(
  objects: { object: KubeObject; target: ItemTarget }[],
  plan: ExpandContext,
): Promise<Map<string, KindInfo>> {
  const kinds = new Map<string, KindInfo>(plan.kinds);
  for (const { object, target } of objects) {
    if (!isCrd(kindOf(object))) continue;
    // A stub, such as one marked `kapp.k14s.io/exists`, names the CRD of its kind but does not know the scope.
    const isStub = [['scope'], ['names', 'plural']].every((path) => valueAt(object.spec, path) === undefined);
    const defined = definedBy(object);
    kinds.set(kindKey(target.cluster, defined), {
      namespaced: isStub ? undefined : defined.namespaced,
      definition: object.metadata.name,
    });
  }

  const asked = new Map<string, Promise<KindInfo>>();
  for (const { object, target } of objects) {
    const ref = refOf({ cluster: target.cluster, object });
    const key = kindKey(ref.cluster, ref);
    if (kinds.get(key)?.namespaced === undefined && !asked.has(key)) asked.set(key, askCluster(target, ref));
  }
  await Promise.all([...asked].map(async ([key, answer]) => kinds.set(key, { ...kinds.get(key), ...(await answer) })));

  if ([...kinds.values()].every(({ namespaced }) => namespaced !== undefined)) return kinds;
  for (const key of plan.recorded.keys()) {
    const ref = parseObjectKey(key);
    const info = ref && kinds.get(kindKey(ref.cluster, ref));
    if (ref && info && !ref.namespace) info.namespaced ??= false;
  }
  return kinds;
}

async function askCluster({ connection }: ItemTarget, of: GroupKind & { version: string }): Promise<KindInfo> {
  if (isClusterScoped(of)) return { namespaced: false };
  // An unavailable API group is no error here, because this run may be the one that repairs it.
  const resource = await connection?.discovery.anyVersion(of).catch(passingOver(ApiError));
  if (!resource) return {};
  return {
    namespaced: resource.namespaced,
    definition: of.group.includes('.') ? `${resource.plural}.${of.group}` : undefined,
  };
}

/**
 * The object in its own Namespace, or else in `namespace`. A kind that the cluster does not know yet is assumed to have
 * Namespaces. If that is wrong, the apply leaves the namespace out, and the next run corrects the record by its uid.
 */
export function placedBy(
  kinds: Map<string, KindInfo>,
  cluster: string,
  object: KubeObject,
  namespace: string,
): KubeObject {
  const isClusterScoped = kinds.get(kindKey(cluster, kindOf(object)))?.namespaced === false;
  return placed(object, isClusterScoped ? '' : object.metadata.namespace || namespace);
}
