import { Context } from '@temporalio/activity';
import type { Problem } from '../../model/core/index.js';
import {
  type Admitted,
  ATTRIBUTION_ATTRIBUTES,
  CURRENT_SIZES,
  cutReport,
  DEFAULT_CONCURRENCY,
  type Ended,
  emptyReport,
  FIRST_PASS,
  hasEnded,
  indexed,
  type RunReport,
} from '../../model/run/index.js';
import {
  attributionOf,
  deleteStart,
  insertRun,
  newestRun,
  type RunRow,
  readRun,
  requireRun,
} from '../../store/index.js';
import { runnerName } from '../../support/index.js';
import { type Draft, hashOfGoal } from '../planning/draft.js';
import { type Input, readInput } from '../planning/input.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { asEventFields, attributionIn, withEarlierLabels } from './attribution.js';
import { hasSearchAttributes, requireCurrentAttempt, temporalId } from './chains.js';
import { draftOrFailure } from './drafts.js';
import { checkDrift } from './drift.js';
import { announceApply, awaitEarlierApplies, isUndoneByDestroy, withdrawApply } from './earlier-runs.js';
import { factsOfInput, resolveRevision } from './from-revision.js';
import { type Admission, nameIn, newRow, recordUnqueuedFailure } from './give-up.js';
import { tryLease } from './lease.js';
import { liveRuns } from './live-runs.js';
import { isOvertaken, keepsExpiryOut } from './overtaking.js';
import { repeatedRequest } from './repeated-request.js';
import { snapshot } from './snapshot.js';

interface Queued {
  row: RunRow;
  input: Input;
  /** Missing if an earlier attempt has queued the run. */
  draft?: Draft;
}

/** Checks the input, plans and queues the run. Only a valid run is queued, so a mistake never supersedes a waiting run. */
export async function admit(runtime: Runtime, request: Admission): Promise<Admitted | Ended> {
  const { store } = runtime;
  const { id, workflowId } = request;
  const { client, cancellationSignal } = Context.current();

  const sent = await readInput(runtime, request.input);
  if (Array.isArray(sent)) return endUnqueued(runtime, request, refusal(request, 'apply', sent));
  if (sent.options.mode === 'drift') return endUnqueued(runtime, request, await checkDrift(runtime, sent, workflowId));
  const installation = sent.installation.name;

  // A retry of this activity finds the run queued already.
  const known = await readRun(store.db, id);
  const queued: Queued | RunReport = known
    ? { row: known, input: known.input ? await store.blobs.get<Input>(store.db, known.input) : sent }
    : await planAndQueue(runtime, request, sent);
  if (!('row' in queued)) {
    if (sent.options.mode === 'apply') await withdrawApply(runtime, request);
    return endUnqueued(runtime, request, queued);
  }
  const { row, input, draft } = queued;
  const report = await reportOfRun(runtime, row);
  if (hasEnded(row.state)) return { ended: cutReport(report) };
  const { concurrency, schedule, onFailure } = input.options;
  const run = { id, workflowId, installation, ticket: row.ticket as number, store: store.id };
  const searchable = await hasSearchAttributes(client);
  const mayCommit = draft && row.state === 'running' && !cancellationSignal.aborted;
  return {
    run,
    settings: {
      concurrency: concurrency ?? DEFAULT_CONCURRENCY.slots,
      schedule,
      onFailure,
      outputs: sent.options.outputs,
    },
    sizes: concurrency ? CURRENT_SIZES : { ...CURRENT_SIZES, quickPerSlot: DEFAULT_CONCURRENCY.quickPerSlot },
    searchable,
    indexed: (await hasSearchAttributes(client, ATTRIBUTION_ATTRIBUTES)) ? indexed(attributionOf(row)) : undefined,
    requiresSealed: runtime.requireSealed || undefined,
    // This saves an activity. If it fails, the workflow calls `snapshot`, which meets the error and handles it.
    planned: mayCommit ? await snapshot(runtime, { run, ...FIRST_PASS }, draft).catch(() => undefined) : undefined,
    report: {
      ...cutReport(report),
      reason: row.state === 'queued' ? 'another run is changing the installation' : undefined,
    },
  };
}

const refusal = ({ input, workflowId }: Admission, mode: RunReport['mode'], problems: Problem[]): RunReport => ({
  ...emptyReport(nameIn(input), workflowId, mode),
  state: 'failed',
  problems,
});

/** Returns the final report instead if the run is refused, is only a plan, or has nothing to do. */
async function planAndQueue(runtime: Runtime, request: Admission, sent: Input): Promise<Queued | RunReport> {
  const { workflowId } = request;
  const { client, info } = Context.current();
  const { name } = sent.installation;
  if (sent.options.mode === 'apply') await announceApply(runtime, request, name);
  const repeated = await repeatedRequest(runtime, sent, workflowId);
  if (repeated) return Array.isArray(repeated) ? refusal(request, sent.options.mode, repeated) : repeated;
  await runtime.restores.check(client, info.taskQueue);

  const input = await resolveRevision(runtime, sent);
  if (Array.isArray(input)) return refusal(request, sent.options.mode, input);
  const { mode, destroy } = input.options;
  // A run that goes on with a destroy was sent as an apply, and would wait for itself.
  if (mode === 'destroy' && sent.options.mode === 'apply') await withdrawApply(runtime, request);
  const hasRunAhead = mode === 'destroy' && (await awaitEarlierApplies(runtime, request, name));
  // The run ahead may be the one that creates the installation, or may fail to.
  if (hasRunAhead) input.options.ignoreMissing = true;

  const draft = await draftOrFailure(runtime, input, workflowId);
  if (!('planned' in draft)) {
    // A refusal is the sender's to mend. Any other failure also concerns those who watch the installation.
    if (mode !== 'plan' && draft.problems.length === 0) await recordUnqueuedFailure(runtime, request, draft);
    return draft;
  }
  if (destroy && draft.report.isNew && !hasRunAhead) {
    return { ...draft.report, state: 'succeeded', isNew: false, reason: 'there is no such installation' };
  }
  if (mode === 'plan') return { ...draft.report, state: 'succeeded' };
  if (input.options.expire) {
    const end = input.options.expire === 'now' ? Infinity : Date.now();
    if (!draft.snapshot.records.some(({ retired }) => retired?.until !== undefined && retired.until <= end))
      return { ...draft.report, state: 'succeeded', reason: 'nothing is due' };
    if ((await liveRuns(runtime, client, name)).some(keepsExpiryOut)) {
      const message = `a run of ${name} is under way or waiting; it deletes what is due, or try again once it has ended`;
      return { ...refusal(request, mode, [{ code: 'run-under-way', message }]), expiry: true };
    }
  }
  const facts = {
    temporal: await temporalId(client),
    runner: runnerName(),
    revision: JSON.stringify({
      ...factsOfInput(input),
      ...(await attributionIn(sent)),
      declares: hashOfGoal(draft),
      admittedAt: info.scheduledTimestampMs,
    }),
  };
  await requireCurrentAttempt();
  const row = { ...newRow(request, name), ...facts };
  const isUndone = mode === 'apply' && (await isUndoneByDestroy(runtime, row, request.startedAt));
  const ticketed = isUndone ? undefined : await takeTicket(runtime, row, input, request.startedAt);
  if (ticketed) return { row: ticketed.row, input, draft: ticketed.isNew ? draft : undefined };
  const reason = 'a run that was started later has gone ahead of it';
  return { ...emptyReport(name, workflowId, mode), state: 'superseded', reason };
}

/**
 * Queues the run, and gives it the lease if no other run has it. Returns undefined if a run that was started later has
 * been queued first: queuing this one behind it would apply the older declaration over the newer.
 */
async function takeTicket(
  { store }: Runtime,
  row: RunRow,
  input: Input,
  startedAt = 0,
): Promise<{ row: RunRow; isNew: boolean } | undefined> {
  const { id, installation, workflow_id: workflowId } = row;
  for (;;) {
    const newest = await newestRun(store.db, installation);
    if (newest && (await isOvertaken(store, row, newest, startedAt))) return undefined;
    const ticketed = await store.writeIn({ installation }, async (tx) => {
      // An attempt that Temporal has given up on may still be at work beside the next.
      const known = await readRun(tx, id);
      if (known) return { row: known, isNew: false };
      if ((await newestRun(tx, installation))?.id !== newest?.id) return undefined;
      const bare = { ...emptyReport(installation, workflowId, input.options.mode), store: store.description };
      const queued = {
        ...withEarlierLabels(row, newest),
        ticket: (newest?.ticket ?? 0) + 1,
        input: await store.blobs.put(tx, JSON.stringify(input)),
        report: await store.blobs.put(tx, JSON.stringify(bare)),
      };
      await insertRun(tx, queued);
      await deleteStart(tx, id);
      if (!(await tryLease(store, tx, queued)))
        await store.append(tx, { type: 'run.queued', installation, workflowId, ...asEventFields(queued) });
      return { row: await requireRun(tx, id), isNew: true };
    });
    if (ticketed) return ticketed;
  }
}

/** Ends a run that was never queued. Its report is stored only if it was cut, so that the client can fetch the rest. */
async function endUnqueued({ store }: Runtime, request: Admission, report: RunReport): Promise<Ended> {
  const ended = cutReport(report);
  if (ended.counts || report.diffs) {
    await store.writeTransient(async (tx) => {
      const whole = await store.blobs.put(tx, JSON.stringify(report));
      const row = { ...newRow(request, ''), state: report.state, report: whole };
      await insertRun(tx, row);
    });
  }
  return { ended };
}
