import { at, type DeclaredThing, type Explained, GROUP, type ThingRecord } from '../../model/core/index.js';
import type { Finding } from '../../model/plan/index.js';
import { moveRecords } from '../../model/plan/index.js';
import type { Arrival, Background, RunRef, SnapshotRequest, StoredPlan } from '../../model/run/index.js';
import { emptyReport, type RunReport } from '../../model/run/index.js';
import type { Store } from '../../store/index.js';
import { readSnapshot, readStepRange, sharers } from '../../store/index.js';
import { reportOfPass } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { type Draft, describePlan, type Goal, planFor, readOldOrders } from './draft.js';

const DECLARATIONS_ONLY =
  'A rollback restores declarations, not data: what it creates again starts as empty as when it was first applied.';

/** The declaration that a record stands for. */
function itemOf(record: ThingRecord): DeclaredThing {
  const { state, values, output, handle, uid, covers, adoptedIn, borrowed, neededBy, ...rest } = record;
  const { stuck, neverReady, latest, ...item } = rest;
  return item;
}

/** Of the things that the run has joined, those to which it gave another spec than their sharers declare. */
async function overwritten(store: Store, installation: string, joined: ThingRecord[]): Promise<Explained[]> {
  const keys = joined.map(({ key }) => key);
  const shared = await sharers(store.db, installation, keys);
  return joined.flatMap(({ key, name, spec }) => {
    const claim = shared.at(key).find(({ record }) => record.latest && record.latest.spec === spec);
    const reason = `the installation ${claim?.installation} shares it, and it keeps the spec that this run gave it`;
    return claim ? [{ item: name, reason }] : [];
  });
}

/** A reconciliation back to the snapshot of the update. */
export async function draftRollback(runtime: Runtime, request: SnapshotRequest, update: StoredPlan): Promise<Draft> {
  const { store, providers } = runtime;
  const { run, number, rollback } = request;
  const before = await store.blobs.get<Background>(store.db, update.background);
  const snapshot = await readSnapshot(store.db, run.installation);
  const earlier = new Set([...before.records.map(({ key }) => key), ...before.moves.map(([, to]) => to)]);
  const twins = new Map(before.records.map(({ footprint, name }) => [footprint, name]));
  snapshot.records = snapshot.records.map((record) => {
    const twin = record.footprint && !earlier.has(record.key) && twins.get(record.footprint);
    const note =
      record.adoptedIn === update.generation ? 'the run had adopted it' : twin && `deleting it would delete ${twin}`;
    return note ? { ...record, onOrphan: 'abandon', note } : record;
  });
  const moves = new Map(before.moves.map(([from, to]) => [to, from]));
  const current = new Map(moveRecords(snapshot.records, moves).map((record) => [record.key, record]));
  const deletions = await readStepRange(store.db, { run: run.id, pass: number - 1, phase: 'delete' });
  const outcomes = new Map(deletions.map(({ node, outcome }) => [at(update.orphans, node), outcome]));

  const items: DeclaredThing[] = [];
  const findings = new Map<string, Finding>();
  const arrivals = new Map<string, Arrival>();
  const notRestored = await overwritten(
    store,
    run.installation,
    snapshot.records.filter(({ key }) => !earlier.has(key)),
  );
  for (const record of before.records) {
    const { key, name, handle, uid, covers, borrowed } = record;
    const now = current.get(key);
    const outcome = outcomes.get(key);
    // A person has told Coppice to forget it meanwhile.
    if (!now && !outcome && record.type !== GROUP) continue;
    const wasTakenDown = !now || (now.state === 'deleting' && record.state !== 'deleting');
    if (record.state === 'ready' || (wasTakenDown && !record.neverReady)) {
      items.push(itemOf(record));
      if (!now && outcome !== 'deleted') arrivals.set(key, { found: { handle, uid, covers, borrowed } });
      continue;
    }
    // It was dirty before the run, so there is no state that is known to work to go back to.
    if (now) {
      items.push(itemOf(now.spec === record.spec ? record : now));
      findings.set(key, 'leave');
    }
    if (now?.spec !== record.spec)
      notRestored.push({ item: name, reason: 'its last step before this run had not finished' });
  }

  const goal: Goal = { items, moves, findings, arrivals, hints: [] };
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

/** Deals with what other installations have passed to this one since the last plan. It applies nothing. */
export async function draftFollowUp(runtime: Runtime, run: RunRef, number: number, last: StoredPlan): Promise<Draft> {
  const { store, providers } = runtime;
  const declared = new Set((await store.blobs.get<Background>(store.db, last.background)).declaredKeys);
  const snapshot = await readSnapshot(store.db, run.installation);
  const items = snapshot.records.filter(({ key }) => declared.has(key)).map(itemOf);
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
