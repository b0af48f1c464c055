import { at, declarationOf, type Explained, type ThingRecord } from '../../model/core/index.js';
import { rollbackGoal } from '../../model/ownership/index.js';
import type { Finding } from '../../model/plan/index.js';
import type { Background, RunRef, SnapshotRequest, StoredPlan } from '../../model/run/index.js';
import { emptyReport, type RunReport } from '../../model/run/index.js';
import type { Store } from '../../store/index.js';
import { readSnapshot, readStepRange, sharers } from '../../store/index.js';
import { reportOfPass } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { type Draft, describePlan, type Goal, planFor, readOldOrders } from './draft.js';

const DECLARATIONS_ONLY =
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

/** Plans the way back to the snapshot that was taken before the update. */
export async function draftRollback(runtime: Runtime, request: SnapshotRequest, update: StoredPlan): Promise<Draft> {
  const { store, providers } = runtime;
  const { run, number, rollback } = request;
  const before = await store.blobs.get<Background>(store.db, update.background);
  const snapshot = await readSnapshot(store.db, run.installation);
  const deletions = await readStepRange(store.db, { run: run.id, pass: number - 1, phase: 'delete' });
  const outcomes = new Map(deletions.map(({ node, outcome }) => [at(update.orphans, node), outcome]));
  const aim = rollbackGoal({ ...before, generation: update.generation, outcomes }, snapshot.records);
  snapshot.records = aim.records;
  const notRestored = [...(await overwritten(store, run.installation, aim.added)), ...aim.notRestored];

  const goal: Goal = { ...aim, hints: [] };
  const planned = planFor(providers, snapshot, await readOldOrders(store, snapshot.state), goal);
  planned.oldOrders.unshift(...(await readOldOrders(store, before.state)));
  const { mode, planId, clusters } = update.report;
  const base: RunReport = {
    ...emptyReport(run.installation, run.workflowId, mode),
    planId,
    clusters,
    store: store.description,
    notes: [DECLARATIONS_ONLY],
    reason: rollback?.reason,
    rollback: { requested: rollback?.requested ?? false, notRestored },
  };
  return {
    kind: 'rollback',
    options: { ...update.options, adopt: false, destroy: !before.state.exists },
    snapshot,
    goal,
    planned,
    report: describePlan(base, snapshot, goal, planned),
    state: { ...before.state, exists: true },
    specs: new Map(),
  };
}

/** Plans the deletion of records that this installation has inherited from others since its last plan. */
export async function draftFollowUp(runtime: Runtime, run: RunRef, number: number, last: StoredPlan): Promise<Draft> {
  const { store, providers } = runtime;
  const declared = new Set((await store.blobs.get<Background>(store.db, last.background)).declaredKeys);
  const snapshot = await readSnapshot(store.db, run.installation);
  const items = snapshot.records.filter(({ key }) => declared.has(key)).map(declarationOf);
  const findings = new Map(items.map(({ key }): [string, Finding] => [key, 'leave']));
  const goal: Goal = { items, moves: new Map(), findings, arrivals: new Map(), hints: [] };
  const planned = planFor(providers, snapshot, await readOldOrders(store, snapshot.state), goal);

  const soFar = await reportOfPass(store, run.id, number - 1, last);
  const { waves, waits, held, notes } = describePlan(soFar, snapshot, goal, planned);
  const again = new Set(waves.flat());
  const earlier = soFar.waves.map((wave) => wave.filter((name) => !again.has(name))).filter((wave) => wave.length > 0);
  return {
    kind: 'follow-up',
    options: last.options,
    snapshot,
    goal,
    planned,
    report: { ...soFar, waves: [...earlier, ...waves], waits: [...soFar.waits, ...waits], held, notes },
    state: snapshot.state,
    specs: new Map(),
  };
}
