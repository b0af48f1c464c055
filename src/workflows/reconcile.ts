import { ActivityFailure, ApplicationFailure, CancellationScope, CancelledFailure } from '@temporalio/workflow';
import type { Committed, Ended, GraphPage, RunReport } from '../model/run/index.js';
import { LEASE_LOST, type ReconcileInput } from '../model/run/index.js';
import { activities } from './activities.js';
import { PhaseRunner } from './phase-runner.js';
import { type Carried, type Ending, Run } from './run.js';

/**
 * Brings an installation to what its input declares:
 *
 *     take the lease -> snapshot and plan -> guard -> apply -> delete wave by wave -> record the outcome
 *
 * A rollback is one more pass through the same steps, with the snapshot as its goal.
 */
export async function reconcile(input: ReconcileInput | { carried: Carried }): Promise<RunReport> {
  const run = new Run(input);
  // A cancellation is heard by `run`, which lets the steps in flight end and the outcome be recorded.
  const report = await CancellationScope.nonCancellable(async () => {
    let ended = run.isAdmitted ? undefined : await run.admit(input);
    while (!ended) {
      const ending = await runPass(run).catch(supersededIfLeaseLost);
      if ('ended' in ending) ended = ending.ended;
      else if (ending.state === 'rolled-back') run.beginRollback(ending);
      else ended = await run.finish(ending);
    }
    return run.close(ended);
  });
  return resultOrFailure(report);
}

async function runPass(run: Run): Promise<Ending | Ended> {
  if (run.state === 'queued') await takeLease(run);

  const planned = await planUntilApproved(run);
  if (!('graphs' in planned)) return planned;

  if (run.phase === 'apply') {
    const failed = await runPhase(run, planned.graphs?.apply);
    if (failed) return failed;
    await run.finishApplies();
  }
  return (await runPhase(run, planned.graphs?.delete)) ?? { state: 'succeeded' };
}

async function takeLease(run: Run): Promise<void> {
  const turn = await run.unlessInterrupted(() => activities('Wait for the run ahead').awaitLease({ run: run.ref }));
  if (turn) run.show({ ...run.report, state: 'running', reason: undefined });
  else run.interruption ??= { state: 'superseded', reason: 'a newer run took its place in the queue' };
}

/** A run that has continued as new within a pass has its plan already, and reads the graphs again later. */
async function planUntilApproved(run: Run): Promise<{ graphs: Committed['graphs'] | undefined } | Ending | Ended> {
  while (!run.pass) {
    await run.settleSignals();
    if (run.interruption) return run.interruption;
    if (run.state === 'awaiting-approval') {
      await run.waitForNews();
      continue;
    }
    const planned = await run.unlessInterrupted(() =>
      activities('Snapshot the recorded graph and plan').snapshot(run.snapshotRequest()),
    );
    if (!planned) continue;
    if ('ended' in planned) return planned;
    if ('unapproved' in planned) run.show(planned.unapproved);
    else return { graphs: run.beginPass(planned) };
  }
  return { graphs: undefined };
}

/** Applies in dependency order, or deletes wave by wave. Answers only where the pass has to stop. */
async function runPhase(run: Run, firstPage: GraphPage | undefined): Promise<Ending | undefined> {
  return (await PhaseRunner.load(run, firstPage)).runToEnd();
}

function resultOrFailure(report: RunReport): RunReport {
  if (report.state === 'succeeded' || (report.state === 'rolled-back' && report.rollback?.requested)) return report;
  if (report.state === 'cancelled') throw new CancelledFailure('The run was cancelled.', [report]);
  const reason = report.problems[0]?.message ?? report.reason ?? report.state;
  throw ApplicationFailure.nonRetryable(reason, report.problems.length > 0 ? 'refused' : report.state, report);
}

function supersededIfLeaseLost(error: unknown): Ending {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (cause instanceof ApplicationFailure && cause.type === LEASE_LOST)
    return { state: 'superseded', reason: cause.message };
  throw error;
}
