/** For each node, the nodes that it points at. Every function here is linear and uses no recursion. */
export type Graph = readonly (readonly number[])[];

/** A placeholder for a missing node in a list of nodes. */
export const NONE = -1;

/** `list[index]`, where the index is known to be in range. */
export const at = <T>(list: ArrayLike<T>, index: number): T => list[index] as T;

/** Removes each NONE. A list without one is not copied, because copying dominates the time at 100,000 nodes. */
export const withoutNone = (nodes: number[]): number[] =>
  nodes.includes(NONE) ? nodes.filter((node) => node !== NONE) : nodes;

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

/** Sorts each node before the nodes that it points at. Nodes on or behind a cycle are left out. */
export function topologicalOrder(graph: Graph): number[] {
  const waiting = inDegrees(graph);
  const order = nodesWhere(graph, (node) => waiting[node] === 0);
  for (const node of order) {
    for (const target of at(graph, node)) {
      waiting[target] = at(waiting, target) - 1;
      if (waiting[target] === 0) order.push(target);
    }
  }
  return order;
}

export function nodesWhere({ length }: ArrayLike<unknown>, test: (node: number) => unknown): number[] {
  const nodes: number[] = [];
  for (let node = 0; node < length; node++) if (test(node)) nodes.push(node);
  return nodes;
}

/** Returns the nodes reachable from the roots, breadth first. Skips nodes marked in `seen`, and marks those it finds. */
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

/** Returns the wanted nodes and each node on a path between two of them. No other node affects their order. */
export function nodesBetween(graph: Graph, wanted: number[]): number[] {
  const below = new Uint8Array(graph.length);
  reach(graph, wanted, below);
  const above = new Uint8Array(graph.length);
  for (const node of wanted) above[node] = 1;
  const isAbove = (node: number): boolean => above[node] === 1;
  for (const node of topologicalOrder(graph).reverse()) if (at(graph, node).some(isAbove)) above[node] = 1;
  return nodesWhere(graph, (node) => below[node] && above[node]);
}

/** Makes a function that maps nodes to their indexes in `kept`, and drops the nodes that are not in it. */
export function renumbering(size: number, kept: number[]): (nodes: readonly number[]) => number[] {
  const place = new Int32Array(size).fill(NONE);
  kept.forEach((node, index) => {
    place[node] = index;
  });
  const placeOf = (node: number): number => at(place, node);
  return (nodes) => withoutNone(nodes.map(placeOf));
}

export interface Levels {
  /** For each node, the number of counted nodes before it on the longest path that leads to it. */
  level: Int32Array;
  /** The node before it on that path, or NONE. */
  previous: Int32Array;
}

export function levels(graph: Graph, counts: (node: number) => boolean): Levels {
  const level = new Int32Array(graph.length);
  const previous = new Int32Array(graph.length).fill(NONE);
  for (const node of topologicalOrder(graph)) {
    const beyond = at(level, node) + (counts(node) ? 1 : 0);
    for (const target of at(graph, node)) {
      if (beyond <= at(level, target)) continue;
      level[target] = beyond;
      previous[target] = node;
    }
  }
  return { level, previous };
}

/** Returns each node's strongly connected component, as one node of it. */
export function components(graph: Graph): Int32Array {
  const finished: number[] = [];
  const nextEdge = new Int32Array(graph.length).fill(NONE);
  for (let root = 0; root < graph.length; root++) {
    const path = nextEdge[root] === NONE ? [root] : [];
    while (path.length > 0) {
      const node = at(path, path.length - 1);
      nextEdge[node] = at(nextEdge, node) + 1;
      const target = at(graph, node)[at(nextEdge, node)];
      if (target === undefined) finished.push(path.pop() as number);
      else if (nextEdge[target] === NONE) path.push(target);
    }
  }
  const component = new Int32Array(graph.length);
  const [reversed, seen] = [reverse(graph), new Uint8Array(graph.length)];
  for (const root of finished.reverse()) for (const node of reach(reversed, [root], seen)) component[node] = root;
  return component;
}
