import { at, type DeclaredThing, GROUP, isAbandoned, type Problem, type ThingRecord } from '../../model/core/index.js';
import { type ContentChange, subjectOf } from '../../model/input/index.js';
import type { Arrival } from '../../model/ownership/index.js';
import {
  type Contents,
  type Finding,
  type Hint,
  hasFirstDeletions,
  type OldOrder,
  type Planned,
  type PlannerInput,
  plan,
  wavesOf,
} from '../../model/plan/index.js';
import type { Background, InstallationState, PassKind, RunReport, StoredPlan } from '../../model/run/index.js';
import type { Providers } from '../../providers/contract/index.js';
import type { Snapshot, Store } from '../../store/index.js';

/** The desired state that a pass is planned for. */
export interface Goal {
  items: DeclaredThing[];
  moves: ReadonlyMap<string, string>;
  findings: ReadonlyMap<string, Finding>;
  arrivals: ReadonlyMap<string, Arrival>;
  hints: Hint[];
  /** What each release will contain, where that is known before it is applied. */
  contents?: Contents;
  /** By the key of a release, what its apply does to its objects. */
  changes?: ReadonlyMap<string, ContentChange[]>;
  /** In a rollback: the records of dropped objects that the update had put back into their releases. */
  revived?: ThingRecord[];
  /** In a rollback: the ids of the runs that it undoes. */
  undoing?: string[];
  /** The goal is an earlier declaration. */
  isRollback?: boolean;
}

/** A plan that has not been committed to the store. */
export interface Draft {
  kind: PassKind;
  options: StoredPlan['options'];
  snapshot: Snapshot;
  goal: Goal;
  planned: Planned;
  report: RunReport;
  /** A commit writes this as the installation's state, and stores the `specs`, which are texts by hash. */
  state: Omit<InstallationState, 'generation' | 'oldOrders'>;
  specs: Map<string, string>;
  contents?: StoredPlan['contents'];
  /** By the key of a thing, the keys that its step may replace. */
  mayReplace?: ReadonlyMap<string, string[]>;
  /** For a replan: the background of the pass that it continues. */
  background?: Background;
}

export async function readOldOrders(store: Store, { oldOrders }: InstallationState): Promise<OldOrder[]> {
  return oldOrders ? store.blobs.get(store.db, oldOrders) : [];
}

export function planFor(
  providers: Providers,
  snapshot: Snapshot,
  oldOrders: OldOrder[],
  goal: Goal,
  more: Partial<PlannerInput> = {},
): Planned {
  return plan({
    ...goal,
    ...more,
    generation: snapshot.state.generation + 1,
    recorded: snapshot.records,
    oldOrders,
    declared: goal.items,
    isQuick: (type) => providers.get(type)?.quick === true,
  });
}

/** Fills the report's lists of names from the plan. */
export function describePlan(
  base: RunReport,
  snapshot: Pick<Snapshot, 'state' | 'records'>,
  goal: Goal,
  planned: Planned,
): RunReport {
  const { applies, deletions } = planned;
  const report: RunReport = { ...base, create: [], update: [], adopt: [], moved: [], abandoned: [] };
  report.notes = [...base.notes, ...planned.notes];
  applies.actions.forEach((action, node) => {
    const { key, name } = at(goal.items, at(applies.items, node));
    const arrival = goal.arrivals.get(key);
    if (arrival?.adopted) report.adopt.push(name);
    if (action === 'update' || action === 'repair' || arrival?.adopted) report.update.push(name);
    else if (action === 'create') report.create.push(name);
  });

  const recorded = new Map(snapshot.records.map((record) => [goal.moves.get(record.key) ?? record.key, record]));
  let things = 0;
  for (const { key, name, type } of goal.items) {
    if (type === GROUP) continue;
    things++;
    const from = recorded.get(key)?.name ?? name;
    if (from !== name) report.moved.push({ item: name, from });
  }
  deletions.nodes.forEach(({ name, kind }, node) => {
    const record = recorded.get(at(deletions.keys, node));
    if (!record || kind !== 'abandon' || !isAbandoned(record)) return;
    const reason = record.note ?? (record.borrowed ? 'it existed before Coppice used it' : 'its onOrphan is abandon');
    report.abandoned.push(name);
    report.notes.push(`${name} is left in place: ${reason}.`);
  });
  const namesIn = (waves: number[][]): string[][] =>
    waves.map((wave) => wave.map((node) => at(deletions.nodes, node).name));
  const hasFirst = hasFirstDeletions(deletions.nodes);
  // The rollback of a run under way cannot be refused. Its apply fails instead.
  const conflicts = base.rollback ? [] : planned.conflicts.map((conflict) => conflictProblem(conflict, planned));
  return {
    ...report,
    problems: [...report.problems, ...conflicts],
    deleteFirst: hasFirst ? namesIn(wavesOf(deletions.nodes, 'first')) : [],
    isNew: !snapshot.state.exists,
    unchanged: things - report.create.length - report.update.length,
    waves: namesIn(hasFirst ? wavesOf(deletions.nodes, 'last') : deletions.waves),
    waits: deletions.waits,
    held: planned.held,
  };
}

function conflictProblem({ orphan, waiting, handsOver }: Planned['conflicts'][number], { held }: Planned): Problem {
  const obstacle = handsOver
    ? 'it contains objects that are still declared; move those in an update of their own'
    : `is held: ${held.find(({ item }) => item === orphan)?.reason}`;
  return {
    code: 'apply-refused',
    message: `${subjectOf(waiting)}: ${orphan} has to be deleted first, but ${obstacle}`,
  };
}
