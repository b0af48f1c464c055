import { GROUP, holds, type JsonObject, MultiMap } from '../../model/core/index.js';
import type { GraphView } from '../../model/run/index.js';
import { canonicalJson, hashText } from '../../support/index.js';
import { formatItemId, INVENTORY_ANNOTATION, type ItemId } from '../common/index.js';

type Node = GraphView['items'][number];

/** A ConfigMap whose annotation lists the installation's Kubernetes objects, each with those that depend on it. */
export function exportKustomizeInventory(graph: GraphView): JsonObject {
  const nodes = new Map(graph.items.map((node) => [node.key, node]));
  const objects = graph.items.filter(isObject);
  const referrers = new MultiMap<JsonObject>();
  for (const object of objects) {
    const fields = Object.entries(idOf(object)).filter(([, value]) => value);
    for (const target of needsOf(object, nodes)) referrers.add(target.key, Object.fromEntries(fields));
  }
  const current = objects.map((object) => [formatItemId(idOf(object)), referrers.get(object.key) ?? null]);
  const inventory = canonicalJson({ current: Object.fromEntries(current) });
  const annotations = { [INVENTORY_ANNOTATION]: inventory, [`${INVENTORY_ANNOTATION}Hash`]: hashText(inventory) };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `${graph.installation}-inventory`, annotations } };
}

const isObject = ({ type, facts }: Node): boolean => type === 'kubernetes' && facts !== undefined;

function idOf({ facts }: Node): ItemId {
  const { group, version, kind, namespace, name } = facts as ItemId;
  return { group, version, kind, namespace, name };
}

/**
 * Returns the objects that `object` depends on. kustomize's format has no group nodes, so an edge to a group is replaced
 * by edges to its members. Guesses are left out, because in that format every edge keeps its target from being pruned.
 */
function needsOf(object: Node, nodes: Map<string, Node>): Node[] {
  const reached = new Set([object]);
  for (const node of reached) {
    if (node !== object && node.type !== GROUP) continue;
    for (const edge of node.edges) {
      const target = holds(edge) ? nodes.get(edge.to) : undefined;
      if (target) reached.add(target);
    }
  }
  return [...reached].filter((node) => node !== object && isObject(node));
}
