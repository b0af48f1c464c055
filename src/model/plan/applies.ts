import { type Arc, breakCycles, targetsOf } from '../cycles.js';
import type { Edge } from '../edge.js';
import { at, reverse } from '../graph.js';
import { GROUP, hasImports, type Item, type ItemRecord } from '../item.js';
import { nodesBetween, type Phase, renumbering, type StepNode } from '../steps.js';
import type { Inventory } from './inventory.js';

/**
 * `repair` undoes someone else's change. `check` asks the provider although nothing is known to have changed; `imports`
 * does so if a value has.
 */
export type ApplyAction = 'create' | 'update' | 'repair' | 'check' | 'imports';

/** What a look at the real thing, or at the values that it imports, has shown. */
export type Finding = 'absent' | 'changed' | 'drifted' | 'doubtful' | 'leave';

export interface Applies {
  nodes: StepNode[];
  /** For each node, its place among the declared items and what is done with it. */
  items: number[];
  actions: (ApplyAction | null)[];
  /** Cycles of declared edges, each as places among the declared items. */
  cycles: number[][];
}

const RANK = { guess: 0, reference: 1, declared: 2 };
const CYCLES_REPORTED = 20;

function actionFor(item: Item, record: ItemRecord | undefined, finding: Finding | undefined): ApplyAction | null {
  if (item.type === GROUP || finding === 'leave') return null;
  if (!record || finding === 'absent') return 'create';
  if (finding === 'drifted') return 'repair';
  if (record.state !== 'ready' || record.spec !== item.spec || finding === 'changed') return 'update';
  if (finding === 'doubtful') return 'check';
  return hasImports(item) ? 'imports' : null;
}

/** Which declared items need a step, and in what order (rules 1 and 14). */
export function planApplies(
  inventory: Inventory,
  declared: Item[],
  findings: ReadonlyMap<string, Finding>,
  isQuick: (type: string) => boolean,
): Applies {
  const placeOf = new Map(declared.map((item, place) => [item.key, place]));
  const cycles: number[][] = [];
  const orderOf = (phase: Phase): Arc[][] => {
    const arcs = declared.map((item, from) => {
      const list: Arc[] = [];
      for (const edge of item.edges) {
        const to = (edge.only ?? phase) === phase ? placeOf.get(edge.to) : undefined;
        if (to !== undefined) list.push({ from, to, rank: RANK[edge.inferred ?? 'declared'] });
      }
      return list;
    });
    return breakCycles(arcs, (dropped, cycle) => {
      if (dropped.rank === RANK.declared && cycles.length < CYCLES_REPORTED) cycles.push(cycle.map((arc) => arc.from));
    });
  };
  const graph = reverse(targetsOf(orderOf('apply')));
  // A cycle among delete rules would otherwise come to light only on the day of the deletion.
  const ordersDeletionOnly = (edge: Edge): boolean => edge.only === 'delete' && !edge.inferred;
  if (cycles.length === 0 && declared.some((item) => item.edges.some(ordersDeletionOnly))) orderOf('delete');

  const actions = declared.map((item) => {
    const node = inventory.nodeOf.get(item.key);
    return actionFor(item, node === undefined ? undefined : at(inventory.records, node), findings.get(item.key));
  });
  const items = nodesBetween(
    graph,
    [...actions.keys()].filter((place) => actions[place]),
  );
  const renumber = renumbering(graph.length, items);
  const nodes = items.map((place): StepNode => {
    const { name, type } = at(declared, place);
    const next = renumber(at(graph, place));
    return actions[place] ? { name, kind: isQuick(type) ? 'quick' : 'slow', next } : { name: '', kind: 'pass', next };
  });
  return { nodes, items, actions: items.map((place) => at(actions, place)), cycles };
}
