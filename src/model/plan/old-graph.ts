import { type Arc, breakCycles } from '../cycles.js';
import type { Edge } from '../edge.js';
import { at } from '../graph.js';
import { GROUP } from '../item.js';
import type { Inventory } from './inventory.js';
import type { OldOrder } from './old-order.js';

export interface OldArc extends Arc {
  /** The recorded edge that it stands for. A frozen arc or a hint has none. */
  edge?: Edge;
  why?: string;
}

/**
 * The inventory's nodes, those that only hints name, then a copy of each old order's. A copy leads to the real item
 * where that is an orphan.
 */
export interface OldGraph {
  arcs: OldArc[][];
  /** Empty for a group, and for a copy of an item that is gone. */
  names: string[];
  notes: string[];
}

export interface Hint {
  from: string;
  to: string;
  why: string;
}

/** A guess gives way to anything. Otherwise the newer edge wins, and of one generation the declared one. */
function rankOf(generation: number, edge?: Edge): number {
  if (edge?.inferred === 'guess') return -1 / (generation + 2);
  return 2 * generation + (edge?.inferred ? 0 : 1);
}

/** The graph as it was before the update (rules 2 and 5), free of cycles. */
export function oldGraph(
  inventory: Inventory,
  orders: OldOrder[],
  hints: Hint[],
  generation: number,
  lastDeclared: (key: string) => number,
): OldGraph {
  const nameOf = (node: number | undefined): string => {
    const record = node === undefined ? undefined : at(inventory.records, node);
    return !record || record.type === GROUP ? '' : record.name;
  };

  const names = inventory.records.map((_, node) => nameOf(node));
  const arcs: OldArc[][] = inventory.records.map(() => []);
  inventory.records.forEach((record, from) => {
    const age = lastDeclared(record.key);
    for (const edge of at(inventory.edges, from)) {
      const to = edge.only === 'apply' ? undefined : inventory.nodeOf.get(edge.to);
      if (to !== undefined)
        at(arcs, from).push({ from, to, rank: rankOf(edge.until ?? age, edge), edge, why: edge.why });
    }
  });

  // What is live now outweighs what was inferred earlier, but not what was declared.
  const hintRank = rankOf(generation - 1) - 0.5;
  const waypoints = new Map<string, number>();
  const hinted = (key: string): number => {
    const known = inventory.nodeOf.get(key) ?? waypoints.get(key);
    if (known !== undefined) return known;
    waypoints.set(key, arcs.length);
    names.push('');
    return arcs.push([]) - 1;
  };
  for (const hint of hints) {
    const [from, to] = [hinted(hint.from), hinted(hint.to)];
    at(arcs, from).push({ from, to, rank: hintRank, why: hint.why });
  }

  for (const order of orders) {
    const first = arcs.length;
    const rank = rankOf(order.generation - 1);
    const frozenArcs = (from: number, copy: number): OldArc[] =>
      at(order.edges, copy).map((to) => ({ from, to: first + to, rank }));
    order.keys.forEach((key, copy) => {
      const real = inventory.orphanOf(key);
      const toReal = real === undefined ? [] : [{ from: first + copy, to: real, rank }];
      arcs.push([...toReal, ...frozenArcs(first + copy, copy)]);
      names.push(real === undefined ? nameOf(inventory.nodeOf.get(key)) : '');
    });
    for (const copy of order.due) {
      const real = inventory.nodeOf.get(at(order.keys, copy)) as number;
      arcs[real] = [...at(arcs, real), ...frozenArcs(real, copy)];
    }
  }

  const notes = new Set<string>();
  const acyclic = breakCycles(arcs, (dropped, cycle) => {
    if (dropped.edge?.inferred || cycle.some((arc) => arc.rank === hintRank)) return;
    const start = cycle.indexOf(dropped);
    const around = [...cycle.slice(start + 1), ...cycle.slice(0, start + 1)].map((arc) => at(names, arc.from));
    const named = around.filter(Boolean);
    const [to, from] = [named[0], named.at(-1)];
    notes.add(`Two generations contradict each other: the newer order, ${to} before ${from}, wins over the older.`);
  });
  return { arcs: acyclic, names, notes: [...notes] };
}
