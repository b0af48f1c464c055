import { Context } from '@temporalio/activity';
import { cutReport } from '../../model/cut-report.js';
import { type Json, valueAt } from '../../model/json.js';
import { emptyReport, hasEnded, type RunReport } from '../../model/report.js';
import type { Activities, Admitted, Ended } from '../contract.js';
import { readInput } from '../planning/input.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { newestRun, readRun, requireRun, updateRun } from '../store/runs.js';
import type { RunRow } from '../store/tables.js';
import { hasSearchAttributes } from './chains.js';
import { draftOrFailure, freshDrafts } from './drafts.js';
import { tryLease } from './lease.js';

type Request = Parameters<Activities['admit']>[0];

function newRow({ id, workflowId }: Request, installation: string): RunRow {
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

/** Only a valid run takes a ticket, so that a mistake never supersedes a run that is waiting. */
export async function admit(runtime: Runtime, request: Request): Promise<Admitted | Ended> {
  const { store } = runtime;
  const { id, workflowId } = request;

  const input = await readInput(store, request.input);
  if (Array.isArray(input)) {
    const name = valueAt(request.input as Json, ['installation', 'name']);
    const report = emptyReport(typeof name === 'string' ? name.slice(0, 253) : '', workflowId, 'apply');
    return endUnqueued(runtime, request, { ...report, state: 'failed', problems: input });
  }
  const installation = input.installation.name;

  let row = await readRun(store.db, id);
  let report = row && (await reportOfRun(runtime, row));
  if (!row || !report) {
    const draft = await draftOrFailure(runtime, input, workflowId);
    if (!('planned' in draft)) return endUnqueued(runtime, request, draft);
    if (input.options.mode === 'plan') return endUnqueued(runtime, request, { ...draft.report, state: 'succeeded' });
    row = await store.write(async (tx) => {
      const ticket = ((await newestRun(tx, installation))?.ticket ?? 0) + 1;
      const queued = {
        ...newRow(request, installation),
        ticket,
        input: await store.blobs.put(tx, JSON.stringify(input)),
      };
      await tx.insertInto('runs').values(queued).execute();
      if (await tryLease(store, tx, queued)) {
        freshDrafts.set(id, draft);
      } else {
        await store.append(tx, { type: 'run.queued', installation, workflowId });
      }
      const bare = { ...emptyReport(installation, workflowId, input.options.mode), store: store.description };
      await updateRun(tx, id, { report: await store.blobs.put(tx, JSON.stringify(bare)) });
      return requireRun(tx, id);
    });
    report = await reportOfRun(runtime, row);
  }
  if (hasEnded(row.state)) return { ended: cutReport(report) };
  const { concurrency, schedule, onFailure } = input.options;
  return {
    run: { id, workflowId, installation, ticket: row.ticket as number, store: store.id },
    settings: { concurrency, schedule, onFailure },
    searchable: await hasSearchAttributes(Context.current().client),
    report: {
      ...cutReport(report),
      reason: row.state === 'queued' ? 'another run is changing the installation' : undefined,
    },
  };
}

/** Keeps the whole report only where the client will have to ask for it. */
async function endUnqueued({ store }: Runtime, request: Request, report: RunReport): Promise<Ended> {
  const ended = cutReport(report);
  if (ended.counts || report.diffs) {
    await store.write(async (tx) => {
      const whole = await store.blobs.put(tx, JSON.stringify(report));
      const row = { ...newRow(request, ''), state: report.state, report: whole };
      await tx
        .insertInto('runs')
        .values(row)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    });
  }
  return { ended };
}
