import { at, type Graph } from './graph.js';

const [UNSEEN, ON_PATH, DONE] = [0, 1, 2];

export interface Cycle {
  /** Its nodes in order. The edge that was dropped leads from the last to the first. */
  nodes: number[];
  /** The rank of the edge that leaves each of those nodes. */
  ranks: number[];
}

/**
 * The graph without the lowest-ranked edge of each cycle. An edge is dropped only while it lies on a cycle. The walk is
 * linear, plus the length of each cycle found. `ranksOf` ranks a node's edges, and is asked only about nodes on cycles.
 */
export function breakCycles(graph: Graph, ranksOf: (node: number) => number[], onCycle: (cycle: Cycle) => void): Graph {
  const mark = new Uint8Array(graph.length);
  const nextEdge = new Int32Array(graph.length);
  const depth = new Int32Array(graph.length);
  const ranks = new Map<number, number[]>();
  const dropped = new Map<number, Set<number>>();
  const rankOfNextEdge = (node: number): number => {
    if (!ranks.has(node)) ranks.set(node, ranksOf(node));
    return at(ranks.get(node) as number[], at(nextEdge, node));
  };
  const path: number[] = [];
  const enter = (node: number): void => {
    mark[node] = ON_PATH;
    depth[node] = path.push(node) - 1;
  };
  const dropWeakest = (start: number): void => {
    const nodes = path.slice(start);
    const ranked = nodes.map(rankOfNextEdge);
    // On a tie the last edge is dropped, which leaves the shortest part of the path to walk again.
    const weakest = ranked.reduce((weak, rank, place) => (rank <= at(ranked, weak) ? place : weak), 0);
    const rotated = (list: number[]): number[] => list.slice(weakest + 1).concat(list.slice(0, weakest + 1));
    onCycle({ nodes: rotated(nodes), ranks: rotated(ranked) });
    const from = at(nodes, weakest);
    dropped.set(from, (dropped.get(from) ?? new Set<number>()).add(at(nextEdge, from)));
    nextEdge[from] = at(nextEdge, from) + 1;
    for (const left of path.splice(start + weakest + 1)) mark[left] = UNSEEN;
  };

  for (let root = 0; root < graph.length; root++) {
    if (mark[root] === UNSEEN) enter(root);
    while (path.length > 0) {
      const node = at(path, path.length - 1);
      const targets = at(graph, node);
      if (nextEdge[node] === targets.length) {
        mark[node] = DONE;
        path.pop();
        continue;
      }
      const target = at(targets, at(nextEdge, node));
      if (mark[target] === DONE) nextEdge[node] = at(nextEdge, node) + 1;
      else if (mark[target] === UNSEEN) enter(target);
      else dropWeakest(at(depth, target));
    }
  }
  if (dropped.size === 0) return graph;
  return graph.map((targets, node) => targets.filter((_, edge) => !dropped.get(node)?.has(edge)));
}
