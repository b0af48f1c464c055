import { at } from './graph.js';

export interface Arc {
  from: number;
  to: number;
  /** In a cycle, the lowest gives way. */
  rank: number;
}

const [UNSEEN, ON_PATH, DONE] = [0, 1, 2];

/**
 * The graph without the weakest arc of each cycle. An arc is dropped only while it lies on a cycle, and `onCycle` is
 * told of it. The walk is linear, plus the length of each cycle found.
 */
export function breakCycles<A extends Arc>(arcs: A[][], onCycle: (dropped: A, cycle: A[]) => void): A[][] {
  const mark = new Uint8Array(arcs.length);
  const nextArc = new Int32Array(arcs.length);
  const depth = new Int32Array(arcs.length);
  const dropped = new Set<A>();

  for (let root = 0; root < arcs.length; root++) {
    if (mark[root] === DONE) continue;
    const path = [root];
    mark[root] = ON_PATH;
    depth[root] = 0;
    const currentArc = (node: number): A | undefined => at(arcs, node)[at(nextArc, node)];
    while (path.length > 0) {
      const node = at(path, path.length - 1);
      const arc = currentArc(node);
      if (!arc) {
        mark[node] = DONE;
        path.pop();
      } else if (mark[arc.to] === DONE) {
        nextArc[node] = at(nextArc, node) + 1;
      } else if (mark[arc.to] === UNSEEN) {
        mark[arc.to] = ON_PATH;
        depth[arc.to] = path.push(arc.to) - 1;
      } else {
        const cycle = path.slice(depth[arc.to]).map((member) => currentArc(member) as A);
        // Of equals the last, so that the least has to be walked again.
        const weakest = cycle.reduce((weak, candidate) => (candidate.rank <= weak.rank ? candidate : weak));
        dropped.add(weakest);
        onCycle(weakest, cycle);
        for (const left of path.splice(at(depth, weakest.from) + 1)) mark[left] = UNSEEN;
        nextArc[weakest.from] = at(nextArc, weakest.from) + 1;
      }
    }
  }
  return dropped.size === 0 ? arcs : arcs.map((list) => list.filter((arc) => !dropped.has(arc)));
}

export const targetsOf = (arcs: Arc[][]): number[][] => arcs.map((list) => list.map((arc) => arc.to));
