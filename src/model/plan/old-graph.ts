import { at, breakCycles, type Edge, GROUP, type Graph, NONE, withoutNone } from '../core/index.js';
import type { Inventory } from './inventory.js';
import type { OldOrder } from './old-order.js';

/**
 * The graph that orders deletions. Its nodes are the inventory's, then those that only hints name, then a copy of each
 * stored old order. The copy of a thing that is an orphan now has an edge to that orphan.
 */
export interface OldGraph {
  graph: Graph;
  /** The keys of the inventory's nodes and of those that only hints name. The copies have none. */
  keys: string[];
  /** Empty for a group, and for a copy of a thing that is gone. */
  names: string[];
  /** The edges that have a reason. */
  reasons: { from: number; to: number; why: string }[];
  notes: string[];
}

/** An edge that only orders this plan's deletions. It is not recorded, and keeps nothing from being deleted. */
export interface Hint {
  from: string;
  to: string;
  why: string;
  /** Set if it is no more than a guess or a reference. It then ranks as a recorded edge of that kind does. */
  inferred?: Edge['inferred'];
  /** Set if a person has asked for this order. It then outranks every edge. */
  declared?: true;
}

export interface History {
  orders: OldOrder[];
  generation: number;
  lastDeclared(key: string): number;
}

/** In a cycle the lowest rank is dropped: a guess first, then the older edge, then an inferred before a declared one. */
function rankOf(generation: number, edge?: Pick<Edge, 'inferred'>): number {
  if (edge?.inferred === 'guess') return -1 / (generation + 2);
  return 2 * generation + (edge?.inferred ? 0 : 1);
}

const isDeclared = (rank: number): boolean => rank % 2 === 1;
const ordersApplyOnly = (edge: Edge): boolean => edge.only === 'apply';

/** The graph as it was before the update, free of cycles. */
export function oldGraph(inventory: Inventory, hints: Hint[], { orders, generation, lastDeclared }: History): OldGraph {
  const { records, edges, targets } = inventory;
  const nameOf = (node: number | undefined): string => {
    const record = node === undefined ? undefined : at(records, node);
    return !record || record.type === GROUP ? '' : record.name;
  };
  const names = records.map((_, node) => nameOf(node));
  const reasons: OldGraph['reasons'] = [];
  const graph = targets.map((list, from) => {
    const own = at(edges, from);
    for (let place = 0; place < own.length; place++) {
      const { why } = at(own, place);
      if (why && list[place] !== NONE) reasons.push({ from, to: at(list, place), why });
    }
    return withoutNone(own.some(ordersApplyOnly) ? list.filter((_, place) => !ordersApplyOnly(at(own, place))) : list);
  });

  // Added edges come after the recorded edges in each node's list, and their ranks are kept here in the same order.
  const addedRanks = new Map<number, number[]>();
  const addNode = (name: string): number => {
    graph.push([]);
    return names.push(name) - 1;
  };
  const addEdge = (from: number, to: number, rank: number): void => {
    if (!addedRanks.has(from)) {
      addedRanks.set(from, []);
      graph[from] = [...at(graph, from)];
    }
    addedRanks.get(from)?.push(rank);
    at(graph, from).push(to);
  };

  // A hint comes from the live cluster, so it outranks the edges of older generations, and no edge of the last one.
  const hintRank = rankOf(generation - 1) - 0.5;
  const waypoints = new Map<string, number>();
  const keys = records.map(({ key }) => key);
  const hinted = (key: string): number => {
    const known = inventory.nodeOf.get(key) ?? waypoints.get(key);
    if (known !== undefined) return known;
    waypoints.set(key, keys.push(key) - 1);
    return addNode('');
  };
  for (const hint of hints) {
    const [from, to] = [hinted(hint.from), hinted(hint.to)];
    addEdge(from, to, hint.declared ? rankOf(generation) : hint.inferred ? rankOf(generation - 1, hint) : hintRank);
    reasons.push({ from, to, why: hint.why });
  }

  for (const order of orders) {
    const first = graph.length;
    const rank = rankOf(order.generation - 1);
    const addPaths = (from: number, copy: number): void => {
      for (const to of at(order.edges, copy)) addEdge(from, first + to, rank);
    };
    order.keys.forEach((key, copy) => {
      const orphan = inventory.orphanOf(key);
      const node = addNode(orphan === undefined ? nameOf(inventory.nodeOf.get(key)) : '');
      if (orphan !== undefined) addEdge(node, orphan, rank);
      addPaths(node, copy);
    });
    for (const copy of order.due) addPaths(inventory.nodeOf.get(at(order.keys, copy)) as number, copy);
  }

  const ranksOf = (node: number): number[] => {
    const recorded = (edges[node] ?? []).filter(
      (edge, place) => at(targets, node)[place] !== NONE && !ordersApplyOnly(edge),
    );
    const ranks = recorded.map((edge) => rankOf(edge.until ?? lastDeclared(at(records, node).key), edge));
    return ranks.concat(addedRanks.get(node) ?? []);
  };
  const notes = new Set<string>();
  const acyclic = breakCycles(graph, ranksOf, ({ nodes, ranks }) => {
    if (!isDeclared(at(ranks, ranks.length - 1)) || ranks.includes(hintRank)) return;
    const named = nodes.map((node) => at(names, node)).filter(Boolean);
    notes.add(
      `Two generations contradict each other: the newer order, ${named[0]} before ${named.at(-1)}, wins over the older.`,
    );
  });
  return { graph: acyclic, keys, names, reasons, notes: [...notes] };
}
