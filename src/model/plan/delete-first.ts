import { at, type DeclaredThing, GROUP, MultiMap, reach, reverse, type ThingRecord } from '../core/index.js';
import type { Deletions } from './deletions.js';
import { deletionWaves, deriveWaves, hasStep, type StepNode, WAYPOINT } from './steps.js';

// Orphans are normally deleted after all applies. One that is in the way of an apply is deleted before them instead.

/** Indexes things by their name and by the path of each item above them, since `deleteFirst` may name either. */
function byPath(things: DeclaredThing[]): MultiMap<DeclaredThing> {
  const index = new MultiMap<DeclaredThing>();
  for (const thing of things) {
    const parts = thing.name.split('/');
    for (const depth of parts.keys()) index.add(parts.slice(0, depth + 1).join('/'), thing);
  }
  return index;
}

/**
 * Returns, by the key of each orphan that an applied thing names in `deleteFirst`, the name of that thing. A rollback
 * also reverses earlier runs: an orphan that took the place of a thing is deleted before that thing comes back.
 */
function orphansInTheWay(applied: DeclaredThing[], orphans: DeclaredThing[], isRollback: boolean): Map<string, string> {
  const found = new Map<string, string>();
  const asking = applied.filter(({ deleteFirst }) => deleteFirst);
  const orphansAt = byPath(asking.length > 0 ? orphans : []);
  for (const { name, deleteFirst = [] } of asking) {
    for (const path of deleteFirst) {
      for (const { key } of orphansAt.at(path)) found.set(key, name);
      // Every object of an item carries the item's `deleteFirst`, so each path is handled only the first time.
      orphansAt.delete(path);
    }
  }
  const displacing = isRollback ? orphans.filter(({ deleteFirst }) => deleteFirst) : [];
  const appliedAt = byPath(displacing.length > 0 ? applied : []);
  for (const { key, deleteFirst = [] } of displacing) {
    const [displaced] = deleteFirst.flatMap((path) => appliedAt.at(path)[0] ?? []);
    if (displaced) found.set(key, displaced.name);
  }
  return found;
}

export interface FirstDeletions {
  /** The delete graph, in which the orphans that go before the applies are marked `first`. */
  nodes: StepNode[];
  /** The orphans that would have to go first and are held, each with the name of the thing that waits for it. */
  conflicts: { orphan: string; waiting: string }[];
}

export interface Applying {
  /** The things that the update creates or updates. */
  applied: DeclaredThing[];

  isRollback: boolean;
}

/**
 * Marks the orphans that are in the way of the `applied` things, and with them every orphan that the old graph deletes
 * before them. `records` must include those of the orphans.
 */
export function planFirstDeletions(
  { nodes, keys }: Pick<Deletions, 'nodes' | 'keys'>,
  records: ThingRecord[],
  { applied, isRollback }: Applying,
): FirstDeletions {
  if (!isRollback && !applied.some(({ deleteFirst }) => deleteFirst)) return { nodes, conflicts: [] };
  const nodeOf = new Map(keys.map((key, node) => [key, node]));
  const orphans = records.filter(({ key, type }) => nodeOf.has(key) && type !== GROUP);
  const inTheWay = [...orphansInTheWay(applied, orphans, isRollback)].map(([key, waiting]) => ({
    node: nodeOf.get(key) as number,
    waiting,
  }));
  const isHeld = ({ node }: { node: number }): boolean => at(nodes, node).kind === 'held';
  const roots = inTheWay.filter((each) => !isHeld(each)).map(({ node }) => node);
  const before = reverse(nodes.map(({ next }) => next));
  // A unit goes whole, so each node of a block takes the others along.
  nodes.forEach(({ block }, node) => {
    if (block === undefined) return;
    at(before, node).push(block);
    at(before, block).push(node);
  });
  const earlier = new Set(reach(before, roots));
  const conflicts = inTheWay
    .filter(isHeld)
    .map(({ node, waiting }) => ({ orphan: at(nodes, node).unit ?? at(nodes, node).name, waiting }));
  const isFirst = (node: number): boolean => earlier.has(node) && hasStep(at(nodes, node));

  return { nodes: nodes.map((node, index) => (isFirst(index) ? { ...node, first: true } : node)), conflicts };
}

/** Whether an orphan is deleted before the applies or after them. */
export type Timing = 'first' | 'last';

/** The delete graph in which only the orphans of this timing have steps. The others pass on their order. */
export function deletingOnly(nodes: StepNode[], timing: Timing): StepNode[] {
  const isMeant = (node: StepNode): boolean => (node.first === true) === (timing === 'first');
  return nodes.map((node) => (isMeant(node) ? node : { name: '', kind: WAYPOINT, next: node.next, block: node.block }));
}

export const wavesOf = (nodes: StepNode[], timing: Timing): number[][] =>
  deletionWaves(nodes, deriveWaves(deletingOnly(nodes, timing)));

export const hasFirstDeletions = (nodes: StepNode[]): boolean => nodes.some(({ first }) => first);
