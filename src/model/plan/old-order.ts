import { at, type Graph, reach, renumbering } from '../core/index.js';

/**
 * A copy of the graph below some orphans, taken when they were first planned for deletion and kept until they are gone.
 * With it, a later change to a survivor cannot cut a path between two orphans or create a path that never existed.
 */
export interface OldOrder {
  /** The generation that first found these orphans. */
  generation: number;
  keys: string[];
  /** `edges`, `due` and `held` contain indexes into `keys`. */
  edges: number[][];
  due: number[];
  /** Held orphans keep no paths. They are listed so that the age of their edges is known. */
  held: number[];
}

export function freezeOrder(generation: number, keys: string[], graph: Graph, due: number[], held: number[]): OldOrder {
  // Nodes that have no key are copies from earlier orders, which are stored already.
  const seen = new Uint8Array(graph.length).fill(1, keys.length);
  const below = reach(graph, due, seen);
  const kept = below.concat(held.filter((node) => !seen[node]));
  const renumber = renumbering(graph.length, kept);
  return {
    generation,
    keys: kept.map((node) => at(keys, node)),
    edges: kept.map((node) => (seen[node] ? renumber(at(graph, node)) : [])),
    due: renumber(due),
    held: renumber(held),
  };
}

/** Makes a function that returns the last generation that declared a recorded thing. */
export function lastDeclaredIn(orders: OldOrder[], generation: number): (key: string) => number {
  const last = new Map<string, number>();
  for (const order of orders.toReversed()) {
    for (const node of [...order.due, ...order.held]) last.set(at(order.keys, node), order.generation - 1);
  }
  return (key) => last.get(key) ?? generation - 1;
}

/** The orders without the things that are gone or declared again. */
export function stillNeeded(orders: OldOrder[], isOrphan: (key: string) => boolean): OldOrder[] {
  return orders
    .map(({ generation, keys, edges, due, held }) => {
      const remains = (node: number): boolean => isOrphan(at(keys, node));
      return freezeOrder(generation, keys, edges, due.filter(remains), held.filter(remains));
    })
    .filter((order) => order.keys.length > 0);
}
