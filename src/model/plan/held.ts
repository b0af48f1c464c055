import { at, type DeclaredThing, type Edge, groupBy, holds, isAbandoned, NONE } from '../core/index.js';
import type { Inventory } from './inventory.js';

const because = (edge: Edge): string => (edge.why ? ` (${edge.why})` : '');

/** Returns the orphans that must stay, each with the reason: protected ones, needed ones, and what those depend on. */
export function heldOrphans(
  inventory: Inventory,
  declared: DeclaredThing[],
  forecast: ReadonlyMap<string, string> = new Map(),
): Map<number, string> {
  const held = new Map<number, string>();
  const hold = (edges: Edge[], describe: () => string): void => {
    for (const edge of edges) {
      const node = holds(edge) ? inventory.orphanOf(edge.to) : undefined;
      if (node !== undefined && !held.has(node)) held.set(node, describe() + because(edge));
    }
  };
  if (inventory.orphans.length === 0) return held;

  for (const node of inventory.orphans) {
    if (at(inventory.records, node).onOrphan !== 'protect') continue;
    held.set(node, 'it is protected; to lift that, declare it with another onOrphan, or forget it');
  }
  for (const thing of declared) hold(thing.edges, () => `${thing.name} still depends on it`);
  for (const [key, edges] of inventory.inheritedEdges) {
    const thing = inventory.declaration[inventory.nodeOf.get(key) ?? NONE];
    if (thing) hold(edges, () => `${thing.name} still depends on it`);
  }
  for (const [key, reason] of forecast) {
    const node = inventory.orphanOf(key);
    if (node !== undefined && !held.has(node)) held.set(node, reason);
  }
  const orphans = held.size > 0 ? inventory.orphans : [];
  const twins = groupBy(orphans, (node) => {
    const record = at(inventory.records, node);
    return isAbandoned(record) ? undefined : record.footprint;
  });
  const units = groupBy(orphans, (node) => inventory.heads.get(at(inventory.records, node).key));
  // The loop also visits the entries that it adds, so the dependencies of a held orphan are held at any depth.
  for (const node of held.keys()) {
    const { key, name, role, footprint = '' } = at(inventory.records, node);
    // A unit goes whole or not at all. What its hooks have left is no reason to keep it.
    const head = role === 'hook' ? '' : (inventory.heads.get(key) ?? '');
    for (const other of units.at(head)) if (!held.has(other)) held.set(other, `${name} is held`);
    units.delete(head);
    hold(at(inventory.edges, node), () => `${name} is held and depends on it`);
    for (const twin of twins.at(footprint).filter((other) => !held.has(other))) {
      held.set(twin, `deleting it would do just what deleting ${name} does, and that is held; forget one of the two`);
    }
    twins.delete(footprint);
  }
  return held;
}
