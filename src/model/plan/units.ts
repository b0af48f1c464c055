// An edge between two objects also orders the units that they are in, wherever that makes no cycle.

import { at, baseKeyOf, components, type Graph, NONE, withoutNone } from '../core/index.js';

/** By node, the first and the last node of its unit, or NONE. */
export type Ends = { head: number; base: number };

const NO_ENDS: Ends = { head: NONE, base: NONE };

export interface Blocks {
  endsOf(node: number): Ends;
  /**
   * By node, one node of its block. A block is a unit, together with all that lies between two of its members. Units
   * that each need a member of the other are one block, in which only the edges between members set the order.
   */
  blockOf: Int32Array;
}

/** `keys` has the key of each node of the acyclic `graph`, and `heads` is what `headsOf` returns. */
export function findBlocks(graph: Graph, keys: string[], heads: ReadonlyMap<string, string>): Blocks {
  const nodeOf = new Map(keys.map((key, node) => [key, node]));
  const ends = new Map<string | undefined, Ends>();
  const tied = graph.map((targets) => [...targets]);
  const firstOf = new Map<string, number>();
  keys.forEach((key, node) => {
    const head = heads.get(key);
    if (head === undefined) return;
    const first = firstOf.get(head) ?? node;
    firstOf.set(head, first);
    at(tied, node).push(first);
    at(tied, first).push(node);
    if (first === node) ends.set(head, { head: nodeOf.get(head) ?? NONE, base: nodeOf.get(baseKeyOf(head)) ?? NONE });
  });
  return { endsOf: (node) => ends.get(heads.get(at(keys, node))) ?? NO_ENDS, blockOf: components(tied) };
}

/** The targets of a node's edges, and the head of each that is in a unit of another block. */
export function withHeads({ endsOf, blockOf }: Blocks, from: number, targets: readonly number[]): number[] {
  const heads = targets.map((to) => (blockOf[to] === blockOf[from] ? NONE : endsOf(to).head));
  return [...new Set([...targets, ...withoutNone(heads)])];
}

/** Makes a unit's apply begin only when all that its members need is ready, whole units included. */
export function applyingWholeUnits(needs: Graph, keys: string[], heads: ReadonlyMap<string, string>): Graph {
  if (heads.size === 0) return needs;
  const blocks = findBlocks(needs, keys, heads);
  const lifted = needs.map((targets, from) => new Set(withHeads(blocks, from, targets)));
  lifted.forEach((targets, from) => {
    const { base } = blocks.endsOf(from);
    if (base === NONE || base === from) return;
    for (const to of targets) if (blocks.blockOf[to] !== blocks.blockOf[from]) at(lifted, base).add(to);
  });
  return lifted.map((targets) => [...targets]);
}
