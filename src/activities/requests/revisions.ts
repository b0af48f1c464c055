import { Context } from '@temporalio/activity';
import { type Json, valueAt } from '../../model/core/index.js';
import { hasEnded, type Request, type Requests, type RevisionSummary, type RunReport } from '../../model/run/index.js';
import { readRecords, readRevisions, readState, requireRun } from '../../store/index.js';
import { cancelIfWaiting, liveRuns } from '../lifecycle/live-runs.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { Refused, refuse, unknownInstallation } from './refused.js';

export async function revisions(runtime: Runtime, { installation }: Request<'revisions'>): Promise<RevisionSummary[]> {
  const { db } = runtime.store;
  const live = new Set((await liveRuns(runtime, Context.current().client, installation)).map(({ id }) => id));
  const all = await readRevisions(db, installation);
  if (all.length === 0 && !(await readState(db, installation)).state.exists) throw unknownInstallation(installation);
  return all.map(({ number, state, mode, resumes, restores, undone, row }) => ({
    number,
    state: hasEnded(state) || live.has(row.id) ? state : 'failed',
    mode,
    resumes,
    restores: undone ? undefined : restores,
    workflowId: row.workflow_id,
    updatedAt: new Date(row.updated_at).toISOString(),
  }));
}

/** An export is left out while its item has no such value, as before its first apply has finished. */
export async function outputs(
  { store }: Runtime,
  { installation }: Request<'outputs'>,
): Promise<Requests['outputs'][1]> {
  const { exists, exports = {} } = (await readState(store.db, installation)).state;
  if (!exists) throw unknownInstallation(installation);
  const sources = Object.entries(exports);
  const records = await readRecords(store.db, installation, [...new Set(sources.map(([, { key }]) => key))]);
  const hashes = [...records.values()].map(({ output }) => output);
  const stored = await store.blobs.getAll<Json>(store.db, hashes);
  const values = sources.flatMap(([name, { key, path }]) => {
    const value = valueAt(stored.get(records.get(key)?.output ?? ''), path);
    return value === undefined ? [] : [[name, value]];
  });
  return { outputs: Object.fromEntries(values) };
}

export async function cancelElsewhere(runtime: Runtime, request: Request<'cancelElsewhere'>): Promise<RunReport> {
  const { store } = runtime;
  const { installation, reason, sender } = request;
  const [run] = await liveRuns(runtime, Context.current().client, installation);
  if (!run?.isElsewhere)
    throw new Refused({ error: 'no-run', message: `no run of ${installation} is under way or waiting` });
  if (!(await cancelIfWaiting(runtime, run, reason))) {
    throw refuse(`the run of ${installation} is under way on ${run.runner}; cancel it there`, 'run-under-way');
  }
  await store.writeIn({ installation }, (tx) =>
    store.append(tx, { type: 'signal.cancel', installation, workflowId: run.workflow_id, reason, sender }),
  );
  return reportOfRun(runtime, await requireRun(store.db, run.id));
}
