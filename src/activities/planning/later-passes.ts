import { at, counted, declarationOf, type Explained, type ThingRecord, valueAt } from '../../model/core/index.js';
import { rollbackGoal } from '../../model/ownership/index.js';
import type { Finding, Outcome } from '../../model/plan/index.js';
import {
  type Background,
  emptyReport,
  type PassKind,
  type RunRef,
  type RunReport,
  type SnapshotRequest,
  type StoredPlan,
} from '../../model/run/index.js';
import { readSnapshot, readStepRange, runsAfter, type Snapshot, type Store, sharers } from '../../store/index.js';
import { hashOf } from '../../support/index.js';
import { reportOfPass } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { contextFor } from './context.js';
import { type Draft, readOldOrders } from './draft.js';
import { type PassPlan, planPass } from './pass.js';

export const DECLARATIONS_ONLY =
  'A rollback restores declarations, not data: what it creates again starts as empty as when it was first applied.';

/** Finds the shared things that the update joined with `--adopt` and a different spec. A rollback cannot restore those. */
async function overwritten(store: Store, installation: string, joined: ThingRecord[]): Promise<Explained[]> {
  const keys = joined.map(({ key }) => key);
  const shared = await sharers(store.db, installation, keys);
  return joined.flatMap(({ key, name, spec }) => {
    const claim = shared.at(key).find(({ record }) => record.latest && record.latest.spec === spec);
    const reason = `the installation ${claim?.installation} shares it, and it keeps the spec that this run gave it`;
    return claim ? [{ item: name, reason }] : [];
  });
}

/** The planned replacements that the run has begun. Its rollback replaces these again. */
function replacedBy(run: RunRef, { report }: StoredPlan, records: ThingRecord[]): string[] {
  const begun = records.filter(({ handle }) => valueAt(handle, ['replacedIn']) === run.id);
  return (report.replace ?? []).filter((name) => begun.some((record) => `${name}/`.startsWith(`${record.name}/`)));
}

/** Plans the way back to the snapshot that was taken before the update. */
export async function draftRollback(runtime: Runtime, request: SnapshotRequest, update: StoredPlan): Promise<Draft> {
  const { store } = runtime;
  const { run, number, rollback } = request;
  const before = await store.blobs.get<Background>(store.db, update.background);
  const snapshot = await readSnapshot(store.db, run.installation);
  const deletions = await readStepRange(store.db, { run: run.id, pass: number - 1, phase: 'delete' });
  const outcomes = new Map<string, Outcome>(before.absorbed?.map((key) => [key, 'released']));
  // A pass before a replan may have deleted orphans first.
  const deletedEarlier = new Set(update.report.deleted);
  for (const { key, name } of before.records) if (deletedEarlier.has(name)) outcomes.set(key, 'deleted');
  for (const { node, outcome } of deletions) outcomes.set(at(update.orphans, node), outcome);
  const aim = rollbackGoal({ ...before, generation: before.state.generation + 1, outcomes }, snapshot.records);
  snapshot.records = aim.records;
  const notRestored = [...(await overwritten(store, run.installation, aim.added)), ...aim.notRestored];

  const context = contextFor(store, run.installation, snapshot.records);
  const pass = await planPass(runtime, context, snapshot, { ...aim, hints: [], isRollback: true }, [run.id]);
  const { goal, planned, specs, contents } = pass;
  planned.oldOrders.unshift(...(await readOldOrders(store, before.state)));
  const { mode, planId, clusters } = update.report;
  const base: RunReport = {
    ...emptyReport(run.installation, run.workflowId, mode),
    planId,
    clusters,
    store: store.description,
    notes: [DECLARATIONS_ONLY],
    replace: replacedBy(run, update, snapshot.records),
    reason: rollback?.reason,
    rollback: { requested: rollback?.requested ?? false, notRestored },
  };
  return {
    kind: 'rollback',
    options: { ...update.options, adopt: false, destroy: !before.state.exists },
    snapshot,
    goal,
    planned,
    report: await pass.describe(base),
    state: { ...before.state, exists: true },
    specs,
    contents,
  };
}

/** Plans the deletions for the declaration of the last pass once more, against the inventory as it is now. */
async function planDeletionsAgain(runtime: Runtime, run: RunRef, last: StoredPlan): Promise<[Snapshot, PassPlan]> {
  const { store } = runtime;
  const background = await store.blobs.get<Background>(store.db, last.background);
  const declared = new Set(background.declaredKeys);
  // A rollback's decisions to abandon are not in the inventory, only in its background.
  const marked = new Map(background.records.flatMap((each) => (each.onOrphan === 'abandon' ? [[each.key, each]] : [])));
  const snapshot = await readSnapshot(store.db, run.installation);
  snapshot.records = snapshot.records.map((record) => {
    const { onOrphan, note } = marked.get(record.key) ?? {};
    return onOrphan && !declared.has(record.key) ? { ...record, onOrphan, note } : record;
  });
  const items = snapshot.records.filter(({ key }) => declared.has(key)).map(declarationOf);
  const findings = new Map(items.map(({ key }): [string, Finding] => [key, 'leave']));
  const goal = { items, moves: new Map(), findings, arrivals: new Map(), hints: [] };
  const context = contextFor(store, run.installation, snapshot.records);
  const { rollback } = last.report;
  const undoing = rollback && [run.id, ...(await runsAfter(store.db, run.installation, rollback.to))];
  return [snapshot, await planPass(runtime, context, snapshot, goal, undoing)];
}

/** The draft of a pass that only deletes. It keeps the options of the last pass, and the installation's state. */
function draftOf(kind: PassKind, last: StoredPlan, snapshot: Snapshot, pass: PassPlan, report: RunReport): Draft {
  const { goal, planned, specs, contents } = pass;
  return { kind, options: last.options, snapshot, goal, planned, report, state: snapshot.state, specs, contents };
}

/** Plans the deletion of records that this installation has inherited from others since its last plan. */
export async function draftFollowUp(runtime: Runtime, run: RunRef, number: number, last: StoredPlan): Promise<Draft> {
  const [snapshot, pass] = await planDeletionsAgain(runtime, run, last);
  const soFar = await reportOfPass(runtime.store, run.id, number - 1, last);
  const { waves, waits, held, notes } = await pass.describe(soFar);
  const again = new Set(waves.flat());
  const earlier = soFar.waves.map((wave) => wave.filter((name) => !again.has(name))).filter((wave) => wave.length > 0);
  const report = { ...soFar, waves: [...earlier, ...waves], waits: [...soFar.waits, ...waits], held, notes };
  return draftOf('follow-up', last, snapshot, pass, report);
}

/** Replaces the deletions of the last pass, which have not begun, after its applies dropped or kept other objects than planned. */
export async function draftReplan(runtime: Runtime, run: RunRef, number: number, last: StoredPlan): Promise<Draft> {
  const [snapshot, pass] = await planDeletionsAgain(runtime, run, last);
  const { contents, deleting } = pass;
  const soFar = await reportOfPass(runtime.store, run.id, number - 1, last);
  const { waves, waits, held, abandoned, losesData, notes } = await pass.describe(soFar);
  const known = new Set(last.orphans.filter((_, node) => at(last.graphs.delete, node).kind !== 'held'));
  const added = deleting.filter(({ key }) => !known.has(key));
  const report: RunReport = { ...soFar, waves, waits, held, abandoned, losesData, notes: [...new Set(notes)] };
  report.guard = undefined;
  if (added.length > 0 && !soFar.rollback) {
    const unconfirmed = `after the applies, it would delete ${counted(added.length, 'thing')} that the confirmed plan did not`;
    report.planId = hashOf([soFar.planId, waves]).slice(0, 16);
    report.guard = pass.guard(last.options) ?? (last.options.expectPlan ? unconfirmed : undefined);
  }
  // A rollback after this pass must return to the snapshot of the pass that it continues.
  const earlier = await runtime.store.blobs.get<Background>(runtime.store.db, last.background);
  const background = { ...earlier, absorbed: [...(earlier.absorbed ?? []), ...(contents?.absorbed ?? [])] };
  return { ...draftOf('replan', last, snapshot, pass, report), background };
}
