import { type Json, valueAt } from '../../model/core/index.js';
import {
  type Activities,
  cutReport,
  type Ended,
  emptyReport,
  hasEnded,
  type RunReport,
} from '../../model/run/index.js';
import { insertRun, type RunRow, readRun } from '../../store/index.js';
import { nameProblems } from '../planning/input.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { endRun, endWith } from './end.js';

export type Admission = Parameters<Activities['admit']>[0];

interface Identity {
  id: string;
  workflowId: string;
  installation: string;
}

/** Ends the run as failed, whatever state it is in. What it has left undone stays in the inventory for the next run. */
export async function failRun(runtime: Runtime, run: Identity, reason: string): Promise<Ended> {
  const bare = emptyReport(run.installation, run.workflowId, 'apply');
  const row = await readRun(runtime.store.db, run.id);
  // Whatever broke the run may break its report too.
  const soFar = row ? await reportOfRun(runtime, row).catch((): RunReport => ({ ...bare, state: row.state })) : bare;
  if (hasEnded(soFar.state)) return { ended: cutReport(soFar) };
  const report: RunReport = { ...soFar, state: 'failed', reason };
  return row ? endWith(runtime, row, report) : { ended: report };
}

/** Ends a run whose admission cannot succeed, whether or not an earlier attempt has queued it. */
export async function failAdmission(runtime: Runtime, request: Admission, reason: string): Promise<Ended> {
  const { ended } = await failRun(runtime, { ...request, installation: nameIn(request.input) }, reason);
  const mode = valueAt(request.input as Json, ['options', 'mode']);
  // The store may be what has failed.
  if (mode !== 'plan') await recordUnqueuedFailure(runtime, request, ended).catch(() => {});
  return { ended };
}

/** Makes a failure show in `list`, the log and notifications. The run gets no ticket, and so supersedes no other. */
export async function recordUnqueuedFailure({ store }: Runtime, request: Admission, report: RunReport): Promise<void> {
  const { installation } = report;
  if (store.access() === 'read-only' || nameProblems(installation).length > 0) return;
  await store.writeIn({ installation }, async (tx) => {
    if (await readRun(tx, request.id)) return;
    const row = newRow(request, installation);
    await insertRun(tx, row);
    await endRun(store, tx, row, { ...report, store: store.description });
  });
}

export function newRow({ id, workflowId }: Admission, installation: string): RunRow {
  const unplanned = { passes: 0, plan: null, finished_waves: 0, input: null, report: null };
  return {
    id,
    workflow_id: workflowId,
    installation,
    ticket: null,
    state: 'queued',
    ...unplanned,
    updated_at: Date.now(),
  };
}

/** The installation's name in a workflow's input, which has not been checked. */
export function nameIn(input: unknown): string {
  const name = valueAt(input as Json, ['installation', 'name']);
  return typeof name === 'string' ? name.slice(0, 253) : '';
}
