/** For each node, the nodes that it points at. Every function here is linear and uses no recursion. */
export type Graph = readonly (readonly number[])[];

/** `list[index]`, where the index is known to be in range. */
export const at = <T>(list: ArrayLike<T>, index: number): T => list[index] as T;

export function reverse(graph: Graph): number[][] {
  const reversed: number[][] = graph.map(() => []);
  graph.forEach((targets, node) => {
    for (const target of targets) at(reversed, target).push(node);
  });
  return reversed;
}

export function inDegrees(graph: Graph): Int32Array {
  const degrees = new Int32Array(graph.length);
  for (const targets of graph) for (const target of targets) degrees[target] = at(degrees, target) + 1;
  return degrees;
}

/** The roots and all that they lead to, nearest first. Nodes marked in `seen` are passed over, and the rest get marked. */
export function reach(graph: Graph, roots: Iterable<number>, seen = new Uint8Array(graph.length)): number[] {
  const found: number[] = [];
  const visit = (node: number): void => {
    if (seen[node]) return;
    seen[node] = 1;
    found.push(node);
  };
  for (const root of roots) visit(root);
  for (const node of found) for (const target of at(graph, node)) visit(target);
  return found;
}

export interface Levels {
  /** How many counted nodes lie on the longest path to a node, itself left out. */
  level: Int32Array;
  /** The node before it on that path, or -1. */
  previous: Int32Array;
}

/** The graph must have no cycle. */
export function levels(graph: Graph, counts: (node: number) => boolean): Levels {
  const level = new Int32Array(graph.length);
  const previous = new Int32Array(graph.length).fill(-1);
  const waiting = inDegrees(graph);
  const order = [...graph.keys()].filter((node) => waiting[node] === 0);
  for (const node of order) {
    const beyond = at(level, node) + (counts(node) ? 1 : 0);
    for (const target of at(graph, node)) {
      if (beyond > at(level, target)) {
        level[target] = beyond;
        previous[target] = node;
      }
      waiting[target] = at(waiting, target) - 1;
      if (waiting[target] === 0) order.push(target);
    }
  }
  return { level, previous };
}
