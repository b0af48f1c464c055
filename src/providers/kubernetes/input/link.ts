import {
  annotationProblem,
  containerEdges,
  DEPENDS_ON,
  dependenciesOf,
  type InputObject,
  type KindInfo,
  kindKey,
  type ObjectSpec,
  objectKey,
  objectName,
  orderObjects,
  thingOf,
} from '../../../kube/index.js';
import type { Edge, Problem } from '../../../model/core/index.js';
import { type ExpandContext, type Expansion, quote } from '../../../model/input/index.js';

/**
 * Returns a thing, with all its edges, for each of these distinct objects. `kept` lists the keys of recorded objects
 * that are not declared and are not orphans either, such as earlier versions.
 */
export async function linkObjects(
  declared: InputObject[],
  kinds: Map<string, KindInfo>,
  kept: string[],
  plan: ExpandContext,
): Promise<Expansion<ObjectSpec>> {
  const { edges: inferred, problems, ...order } = await orderObjects(declared, kept, plan);
  let targets: Map<string, string> | undefined;
  const things = declared.map((object) => {
    const edges = containerEdges(object, kinds);
    if (object.object.metadata.annotations?.[DEPENDS_ON]) {
      targets ??= dependencyTargets(declared, kinds, plan);
      edges.push(...dependencyEdges(object, targets, problems));
    }
    return Object.assign(thingOf(object), { edges: edges.concat(inferred.get(object.key) ?? []) });
  });
  return { ...order, things, problems };
}

/**
 * Maps each key that `depends-on` may name to the key of its thing. An object whose kind has an unknown scope may be
 * named without a namespace.
 */
function dependencyTargets(
  declared: InputObject[],
  kinds: Map<string, KindInfo>,
  plan: ExpandContext,
): Map<string, string> {
  const targets = new Map<string, string>();
  for (const { key, covers = [] } of plan.recorded.values()) {
    for (const each of [key, ...covers]) targets.set(each, each);
  }
  for (const { key, ref } of declared) {
    targets.set(key, key);
    if (kinds.get(kindKey(ref.cluster, ref))?.namespaced === undefined)
      targets.set(objectKey({ ...ref, namespace: '' }), key);
  }
  return targets;
}

function dependencyEdges(declared: InputObject, targets: Map<string, string>, problems: Problem[]): Edge[] {
  return dependenciesOf(declared).flatMap(({ entry, target: ref }) => {
    const to = ref && targets.get(objectKey(ref));
    if (to) return [{ to, why: 'names it in depends-on' }];
    const fault = ref
      ? `names ${objectName(ref, '', true)}, which is neither declared nor in the inventory`
      : `has the entry ${quote(entry.trim())}. Write group/Kind/name or group/namespaces/namespace/Kind/name, with an empty group for core kinds`;
    problems.push(annotationProblem(declared, DEPENDS_ON, fault));
    return [];
  });
}
