import type { Edge } from '../core/index.js';
import {
  at,
  breakCycles,
  type DeclaredThing,
  GROUP,
  type Graph,
  hasImports,
  NONE,
  nodesBetween,
  nodesWhere,
  renumbering,
  reverse,
  type ThingRecord,
  withoutNone,
} from '../core/index.js';
import type { Inventory } from './inventory.js';
import type { Phase, StepNode } from './steps.js';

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

function actionFor(
  item: DeclaredThing,
  record: ThingRecord | undefined,
  finding: Finding | undefined,
): ApplyAction | null {
  if (item.type === GROUP || finding === 'leave') return null;
  if (!record || finding === 'absent') return 'create';
  if (finding === 'drifted') return 'repair';
  if (record.state !== 'ready' || record.spec !== item.spec || finding === 'changed') return 'update';
  if (finding === 'doubtful') return 'check';
  return hasImports(item) ? 'imports' : null;
}

/** Which declared items need a step, and in what order. */
export function planApplies(
  inventory: Inventory,
  declared: DeclaredThing[],
  findings: ReadonlyMap<string, Finding>,
  isQuick: (type: string) => boolean,
): Applies {
  const placeOf = new Map<string, number>();
  declared.forEach((item, place) => {
    placeOf.set(item.key, place);
  });
  const cycles: number[][] = [];
  const orderOf = (phase: Phase): Graph => {
    const targetOf = ({ to, only = phase }: Edge): number => (only === phase ? (placeOf.get(to) ?? NONE) : NONE);
    const ranksOf = (place: number): number[] =>
      at(declared, place).edges.flatMap((edge) => (targetOf(edge) === NONE ? [] : RANK[edge.inferred ?? 'declared']));
    const needs = declared.map(({ edges }) => withoutNone(edges.map(targetOf)));
    return breakCycles(needs, ranksOf, ({ nodes, ranks }) => {
      if (ranks.at(-1) === RANK.declared && cycles.length < CYCLES_REPORTED) cycles.push(nodes);
    });
  };
  const needs = orderOf('apply');
  // A cycle among delete rules would otherwise come to light only on the day of the deletion.
  const ordersDeletionOnly = (edge: Edge): boolean => edge.only === 'delete' && !edge.inferred;
  if (cycles.length === 0 && declared.some((item) => item.edges.some(ordersDeletionOnly))) orderOf('delete');

  const actions = declared.map((item, place) =>
    actionFor(item, inventory.recordOfDeclared[place], findings.get(item.key)),
  );
  const items = nodesBetween(
    needs,
    nodesWhere(actions, (place) => actions[place]),
  );
  const renumber = renumbering(needs.length, items);
  const dependants = reverse(items.map((place) => renumber(at(needs, place))));
  const nodes = items.map((place, node): StepNode => {
    const { name, type } = at(declared, place);
    const next = at(dependants, node);
    return actions[place] ? { name, kind: isQuick(type) ? 'quick' : 'slow', next } : { name: '', kind: 'pass', next };
  });
  return { nodes, items, actions: items.map((place) => at(actions, place)), cycles };
}
