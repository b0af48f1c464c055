import { ActivityFailure, ApplicationFailure, CancellationScope, condition, workflowInfo } from '@temporalio/workflow';
import { type Json, valueAt } from '../model/core/index.js';
import {
  type Carried,
  type Committed,
  cutReport,
  LEASE_LOST,
  type ReconcileInput,
  type RunReport,
  type SnapshotAnswer,
  type StateNamed,
} from '../model/run/index.js';
import { activities, bookkeeping } from './activities.js';
import { cancellationOf } from './cancellation.js';
import { carriedBy, continueUnlessStopped } from './continue-as-new.js';
import { withoutNullOptions } from './nulls.js';
import { PhaseRunner } from './phase-runner.js';
import { RunKeeper } from './run.js';
import { SignalDesk } from './signal-desk.js';
import { isPast01 } from './version.js';

interface Context {
  input: unknown;
  run: RunKeeper;
  desk: SignalDesk;
  /** The first page of each graph of the current pass. After continuing as new, the run reads them again. */
  firstPages?: Committed['graphs'];
  /** The final report, once an activity has recorded it. */
  outcome?: RunReport;
}

/**
 * Brings an installation to what its input declares:
 *
 *     take the lease -> snapshot and plan -> guard -> apply -> delete wave by wave -> record the outcome
 *
 * A rollback is one more pass through the same steps. model/run/transition.ts says which state follows which.
 */
export async function reconcile(input: ReconcileInput | { carried: Carried }): Promise<RunReport> {
  const name = valueAt(input as unknown as Json, ['installation', 'name']);
  const run = new RunKeeper(typeof name === 'string' ? name : '', carriedBy(input));
  const context: Context = { input, run, desk: new SignalDesk(run) };
  context.desk.listen();
  // `Run` turns a cancellation into a stop request, so that the steps in flight end and the outcome is recorded.
  const report = await CancellationScope.nonCancellable(async () => {
    while (run.state.name !== 'ended') await work(context).catch((error) => endIfLeaseLost(run, error));
    return close(context);
  });
  return resultOrFailure(report);
}

/** Does the work of the run's current state, and dispatches the event that it leads to. */
async function work(context: Context): Promise<void> {
  const { state } = context.run;
  switch (state.name) {
    case 'admitting':
      return admit(context);
    case 'queued':
      return takeLease(context);
    case 'planning':
      return plan(context, state);
    case 'awaiting-approval':
      return awaitApproval(context);
    case 'applying':
      return apply(context, state);
    case 'deleting':
    case 'stuck':
      return state.beforeApplies ? deleteFirst(context, state) : prune(context, state);
    case 'finishing':
      return finish(context, state);
  }
}

async function admit(context: Context): Promise<void> {
  const { run, input } = context;
  const { firstExecutionRunId: id, workflowId, startTime } = workflowInfo();
  const request = { input: withoutNullOptions(input), id, workflowId, startedAt: startTime.getTime() };
  const answer = await run.unlessStopped(() => activities('Check the input and take the lease').admit(request));
  if (!answer) return run.dispatch({ type: 'stopped' });
  if ('ended' in answer) return end(context, answer.ended);
  run.admit(answer);
  context.desk.offerOnlyWhatIsTaken();
  if (answer.planned && isPast01()) takePlan(context, answer.planned);
}

async function takeLease({ run }: Context): Promise<void> {
  if (await run.unlessStopped(() => activities('Wait for the run ahead').awaitLease({ run: run.ref }))) {
    run.dispatch({ type: 'lease-taken' });
    return run.show({ ...run.report, state: 'running', reason: undefined });
  }
  run.requestStop({ kind: 'supersede', reason: 'a newer run took its place in the queue' });
  run.dispatch({ type: 'stopped' });
}

async function plan(context: Context, { request }: StateNamed<'planning'>): Promise<void> {
  const { run, desk } = context;
  await desk.settle();
  if (run.state.stop) return run.dispatch({ type: 'stopped' });
  const answer = await run.unlessStopped(() =>
    activities('Snapshot the recorded graph and plan').snapshot({ run: run.ref, ...request }),
  );
  if (answer) takePlan(context, answer);
}

function takePlan(context: Context, answer: SnapshotAnswer): void {
  const { run } = context;
  if ('ended' in answer) {
    end(context, answer.ended);
  } else if ('unapproved' in answer) {
    run.dispatch({ type: 'approval-needed', planId: answer.unapproved.planId });
    run.show(answer.unapproved);
  } else {
    const { pass, report, graphs, hasOldEdges, mayReplan = false, deletesFirst } = answer;
    context.firstPages = graphs;
    run.dispatch({ type: 'plan-committed', pass, needsFinish: hasOldEdges || mayReplan, deletesFirst });
    run.show(report);
  }
}

async function awaitApproval({ run, desk }: Context): Promise<void> {
  await desk.settle();
  if (run.state.stop) return run.dispatch({ type: 'stopped' });
  if (run.state.name !== 'awaiting-approval') return;
  if (run.hasLongHistory) await continueUnlessStopped(run, desk);
  await condition(() => run.needsAttention);
}

/** Deletes the orphans that are in the way of an apply. If one of them has to stay, nothing is applied. */
async function deleteFirst(
  { run, desk, firstPages }: Context,
  { pass }: StateNamed<'deleting' | 'stuck'>,
): Promise<void> {
  const runner = await PhaseRunner.load({ run, desk, pass, phase: 'delete', timing: 'first' }, firstPages?.delete);
  const interrupted = await runner.runToEnd();
  if (interrupted) return run.dispatch(interrupted);
  await run.setStuck(false);
  const [held] = runner.addOutcomes({ ...run.report, held: [] }).held;
  run.live = undefined;
  run.show(cutReport(runner.addOutcomes(run.report)));
  if (!held) return run.dispatch({ type: 'deletions-done' });
  run.dispatch({ type: 'apply-failed', reason: `${held.item} has to be deleted first, but is held: ${held.reason}` });
}

async function apply(context: Context, { pass, needsFinish }: StateNamed<'applying'>): Promise<void> {
  const { run, desk, firstPages } = context;
  const runner = await PhaseRunner.load({ run, desk, pass, phase: 'apply' }, firstPages?.apply);
  const interrupted = await runner.runToEnd();
  if (interrupted) return run.dispatch(interrupted);
  const next =
    needsFinish &&
    (await bookkeeping('Record the new dependencies', isSmall(context), (of) =>
      of.finishApplies({ run: run.ref, pass }),
    ));
  run.dispatch({ type: next === 'replan' ? 'replan-needed' : 'applies-done' });
}

async function prune({ run, desk, firstPages }: Context, { pass }: StateNamed<'deleting' | 'stuck'>): Promise<void> {
  const runner = await PhaseRunner.load({ run, desk, pass, phase: 'delete' }, firstPages?.delete);
  run.dispatch((await runner.runToEnd()) ?? { type: 'deletions-done' });
}

async function finish(context: Context, { ending, applied }: StateNamed<'finishing'>): Promise<void> {
  const { run } = context;
  const request = { run: run.ref, ...ending, applied, finishedWaves: run.finishedWaves, outputs: run.settings.outputs };
  const answer = await bookkeeping('Record the outcome', isSmall(context), (of) => of.finish(request));
  if (answer === 'follow-up') run.dispatch({ type: 'follow-up-needed' });
  else end(context, answer.ended);
}

const isSmall = ({ run, firstPages }: Context): boolean =>
  firstPages !== undefined && firstPages.apply.total + firstPages.delete.total < run.sizes.localNodes;

function end(context: Context, outcome: RunReport): void {
  context.outcome = outcome;
  context.run.dispatch({ type: 'outcome-recorded' });
}

function endIfLeaseLost(run: RunKeeper, error: unknown): void {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (!(cause instanceof ApplicationFailure && cause.type === LEASE_LOST)) throw error;
  run.dispatch({ type: 'lease-lost', reason: cause.message });
}

/** Only a run that was cancelled before its admission has no recorded outcome. */
async function close({ run, desk, outcome }: Context): Promise<RunReport> {
  desk.dropInbox();
  await desk.flushLog();
  // Cleared only now: until the final report is shown, queries need the live phase's outcomes.
  run.live = undefined;
  run.show(outcome ?? { ...run.report, state: 'cancelled' });
  return run.status();
}

function resultOrFailure(report: RunReport): RunReport {
  if (report.state === 'succeeded' || (report.state === 'rolled-back' && report.rollback?.requested)) return report;
  if (report.state === 'cancelled') throw cancellationOf(report);
  const reason = report.problems[0]?.message ?? report.reason ?? report.state;
  throw ApplicationFailure.nonRetryable(reason, report.problems.length > 0 ? 'refused' : report.state, report);
}
