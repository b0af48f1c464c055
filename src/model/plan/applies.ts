import {
  at,
  breakCycles,
  type DeclaredThing,
  EDGE_RANK,
  type Edge,
  GROUP,
  type Graph,
  hasImports,
  headsOf,
  NONE,
  nodesBetween,
  nodesWhere,
  reach,
  renumbering,
  reverse,
  type ThingRecord,
  withoutNone,
} from '../core/index.js';
import type { Inventory } from './inventory.js';
import { type Phase, type StepNode, WAYPOINT } from './steps.js';
import { applyingWholeUnits } from './units.js';

/**
 * `repair` undoes drift. `check` calls the provider although no change is known. `imports` calls it only if an imported
 * value turns out to have changed.
 */
export type ApplyAction = 'create' | 'update' | 'repair' | 'check' | 'imports';

/**
 * The result of observing a thing. `doubtful`: it may have changed. `leave`: do not apply it in this pass. `restored`: it
 * cannot be observed, and its record comes from a backup.
 */
export type Finding = 'absent' | 'changed' | 'drifted' | 'doubtful' | 'leave' | 'restored';

export interface Applies {
  nodes: StepNode[];
  /** For each node, its index among the declared things, and its action. */
  items: number[];
  actions: (ApplyAction | null)[];
  /** Cycles of declared edges, each as indexes among the declared things. */
  cycles: number[][];
}

const CYCLES_REPORTED = 20;

function actionFor(
  thing: DeclaredThing,
  record: ThingRecord | undefined,
  finding: Finding | undefined,
): ApplyAction | null {
  if (thing.type === GROUP || thing.role === 'hook' || finding === 'leave') return null;
  if (!record || finding === 'absent') return 'create';
  if (finding === 'drifted' || finding === 'restored') return 'repair';
  if (record.state !== 'ready' || record.spec !== thing.spec || finding === 'changed') return 'update';
  if (finding === 'doubtful') return 'check';
  return hasImports(thing) ? 'imports' : null;
}

/** Which declared things need a step, and in what order. */
export function planApplies(
  inventory: Inventory,
  declared: DeclaredThing[],
  findings: ReadonlyMap<string, Finding>,
  isQuick: (type: string) => boolean,
): Applies {
  const placeOf = new Map<string, number>();
  declared.forEach((thing, place) => {
    placeOf.set(thing.key, place);
  });
  const cycles: number[][] = [];
  const orderOf = (phase: Phase): Graph => {
    const targetOf = ({ to, only = phase }: Edge): number => (only === phase ? (placeOf.get(to) ?? NONE) : NONE);
    const ranksOf = (place: number): number[] =>
      at(declared, place).edges.flatMap((edge) =>
        targetOf(edge) === NONE ? [] : EDGE_RANK[edge.inferred ?? 'declared'],
      );
    const needs = declared.map(({ edges }) => withoutNone(edges.map(targetOf)));
    return breakCycles(needs, ranksOf, ({ nodes, ranks }) => {
      if (ranks.at(-1) === EDGE_RANK.declared && cycles.length < CYCLES_REPORTED) cycles.push(nodes);
    });
  };
  const withBase = new Set(declared.flatMap(({ role, memberOf = '' }) => (role === 'base' ? memberOf : [])));
  const heads = headsOf(withBase.size > 0 ? declared.filter(({ key, memberOf = key }) => withBase.has(memberOf)) : []);
  const needs = applyingWholeUnits(
    orderOf('apply'),
    declared.map(({ key }) => key),
    heads,
  );
  // Edges that order only deletions are checked now, or their cycle would not show until something is deleted.
  const ordersDeletionOnly = (edge: Edge): boolean => edge.only === 'delete' && !edge.inferred;
  if (cycles.length === 0 && declared.some((thing) => thing.edges.some(ordersDeletionOnly))) orderOf('delete');

  const actions = declared.map((thing, place) =>
    actionFor(thing, inventory.recordOfDeclared[place], findings.get(thing.key)),
  );
  stepAroundMembers(declared, actions, placeOf);
  const items = nodesBetween(
    needs,
    nodesWhere(actions, (place) => actions[place]),
  );
  const renumber = renumbering(needs.length, items);
  const dependants = reverse(items.map((place) => renumber(at(needs, place))));
  const nodes = items.map((place, node): StepNode => {
    const { key, name, type } = at(declared, place);
    const next = at(dependants, node);
    if (!actions[place]) return { name: '', kind: WAYPOINT, next };
    const unit = declared[placeOf.get(heads.get(key) ?? '') ?? NONE]?.name;
    return { name, kind: isQuick(type) ? 'quick' : 'slow', next, ...(unit !== undefined && { unit }) };
  });
  // A base can find that its unit is not as planned. All that follows it then waits for the next plan.
  const bases = nodesWhere(items, (node) => at(declared, at(items, node)).role === 'base');
  for (const node of reach(dependants, bases)) at(nodes, node).holds = at(dependants, node);
  return { nodes, items, actions: items.map((place) => at(actions, place)), cycles };
}

/** Gives a head a step if one of its members has one, and a base a step if its head has. */
function stepAroundMembers(
  declared: DeclaredThing[],
  actions: (ApplyAction | null)[],
  placeOf: ReadonlyMap<string, number>,
): void {
  const raise = (place: number | undefined, cause: ApplyAction | null | undefined, write: ApplyAction): void => {
    if (place === undefined || !cause || cause === 'imports' || isWrite(actions[place])) return;
    actions[place] = isWrite(cause) ? write : 'check';
  };
  declared.forEach(({ memberOf }, place) => {
    if (memberOf) raise(placeOf.get(memberOf), actions[place], 'repair');
  });
  declared.forEach(({ role, memberOf = '' }, place) => {
    if (role === 'base') raise(place, actions[placeOf.get(memberOf) ?? NONE], 'repair');
  });
}

/** Whether the plan expects this action to change the thing. */
export const isWrite = (action: ApplyAction | null | undefined): boolean =>
  action === 'create' || action === 'update' || action === 'repair';
