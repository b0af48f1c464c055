import { Context } from '@temporalio/activity';
import { GROUP } from '../../model/core/index.js';
import type {
  GraphView,
  HistoryEntry,
  InstallationState,
  InstallationSummary,
  Request,
  Requests,
} from '../../model/run/index.js';
import { emptyReport, hasEnded, type RunReport } from '../../model/run/index.js';
import type { RunRow } from '../../store/index.js';
import { newestRun, readSnapshot, readState, requireRun } from '../../store/index.js';
import { liveRuns } from '../lifecycle/end.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { Refused, unknownInstallation } from './refused.js';

const live = (runtime: Runtime, installation?: string): Promise<RunRow[]> =>
  liveRuns(runtime, Context.current().client, installation);

export async function list(runtime: Runtime): Promise<InstallationSummary[]> {
  const { db } = runtime.store;
  const current = new Map((await live(runtime)).toReversed().map((row) => [row.installation, row]));
  const stored = await db.selectFrom('installations').select(['name', 'state']).execute();
  const existing = stored.filter(({ state }) => state && (JSON.parse(state) as InstallationState).exists);
  const counts = await db
    .selectFrom('items')
    .select(({ fn }) => ['installation', fn.countAll().as('items')])
    .where('type', '!=', GROUP)
    .groupBy('installation')
    .execute();
  const itemsOf = new Map(counts.map(({ installation, items }) => [installation, Number(items)]));

  const summaries: InstallationSummary[] = [];
  for (const installation of [...new Set([...existing.map(({ name }) => name), ...current.keys()])].sort()) {
    const run = current.get(installation) ?? (await newestRun(db, installation));
    summaries.push({
      installation,
      items: itemsOf.get(installation) ?? 0,
      state: run?.state,
      workflowId: run?.workflow_id,
      updatedAt: run && new Date(run.updated_at).toISOString(),
    });
  }
  return summaries;
}

export async function status(runtime: Runtime, { installation }: Request<'status'>): Promise<RunReport> {
  const { db } = runtime.store;
  const [current] = await live(runtime, installation);
  const run = current ?? (await newestRun(db, installation));
  if (run) return reportOfRun(runtime, run);
  if (!(await readState(db, installation)).state.exists) throw unknownInstallation(installation);
  const reason = 'it was imported, and has had no run yet';
  return { ...emptyReport(installation, '', 'apply'), store: runtime.store.description, state: 'succeeded', reason };
}

export async function report(runtime: Runtime, { workflowId }: Request<'report'>): Promise<RunReport> {
  const run = await runtime.store.db
    .selectFrom('runs')
    .selectAll()
    .where('workflow_id', '=', workflowId)
    .orderBy('updated_at', 'desc')
    .executeTakeFirst();
  if (!run) throw new Refused({ error: 'no-run', message: `the store has no run ${workflowId}` });
  if (!hasEnded(run.state)) await live(runtime, run.installation);
  return reportOfRun(runtime, await requireRun(runtime.store.db, run.id));
}

export async function currentRun(runtime: Runtime, request: Request<'currentRun'>): Promise<Requests['currentRun'][1]> {
  const { installation } = request;
  const [run] = await live(runtime, installation);
  if (run) return { workflowId: run.workflow_id, runId: run.id };
  if (!(await readState(runtime.store.db, installation)).state.exists) throw unknownInstallation(installation);
  throw new Refused({ error: 'no-run', message: `no run of ${installation} is under way or waiting` });
}

export async function history(
  { store }: Runtime,
  { installation, limit }: Request<'history'>,
): Promise<HistoryEntry[]> {
  const events = await store.db
    .selectFrom('events')
    .select(['seq', 'at', 'type', 'data'])
    .where('installation', '=', installation)
    // These are bookkeeping, and tell of nothing that happened to a thing.
    .where('type', 'not in', ['items.recorded', 'inventory.checkpoint'])
    .orderBy('seq', 'desc')
    .limit(limit)
    .execute();
  if (events.length === 0 && !(await readState(store.db, installation)).state.exists)
    throw unknownInstallation(installation);
  return events
    .toReversed()
    .map(({ seq, at, type, data }) => ({ seq, at: new Date(at).toISOString(), type, ...JSON.parse(data) }));
}

export async function graph({ store }: Runtime, { installation }: Request<'graph'>): Promise<GraphView> {
  const { state, records } = await readSnapshot(store.db, installation);
  if (!state.exists) throw unknownInstallation(installation);
  const keys = new Set(records.map(({ key }) => key));
  const items = records.map(({ key, name, type, edges, state, onOrphan = 'delete' as const, facts }) => ({
    key,
    name,
    type,
    edges: edges.filter(({ to }) => keys.has(to)),
    dirty: state !== 'ready',
    onOrphan,
    facts,
  }));
  return { installation, items };
}
