import { Context } from '@temporalio/activity';
import type { Activities, Ended, RunRef } from '../model/run/index.js';
import { leaseLost } from '../store/index.js';
import { admit } from './lifecycle/admit.js';
import { finishApplies } from './lifecycle/finish-applies.js';
import { failAdmission, failRun } from './lifecycle/give-up.js';
import { awaitLease } from './lifecycle/lease.js';
import { finishWithOutputs } from './lifecycle/outputs.js';
import { recordState } from './lifecycle/progress.js';
import { receiveSignal } from './lifecycle/signals.js';
import { readGraph, snapshot } from './lifecycle/snapshot.js';
import { answer } from './requests/answer.js';
import { ActivityAttempt } from './retries.js';
import { type Runtime, requireSameStore } from './runtime.js';
import { runSteps } from './steps/run-steps.js';

// An input that crashes a worker must not crash one worker after another. A later plan gets more tries, since its input
// has passed admission without a crash.
const MOST_DEATHS_IN_ADMISSION = 2;
const MOST_DEATHS_IN_PLANNING = 4;

export function createActivities(runtime: Runtime): Activities {
  const end = (run: RunRef, reason: string): Promise<Ended> => failRun(runtime, run, reason);
  /** Fails the run and throws `LeaseLost`. On that error the workflow stops, and reads the recorded outcome. */
  const endAndThrow = async (run: RunRef, reason: string): Promise<never> => {
    await end(run, reason);
    throw leaseLost(reason);
  };
  const ofRun =
    <Request extends { run: RunRef }, Result>(
      activity: (runtime: Runtime, request: Request, attempt: ActivityAttempt) => Promise<Result>,
      giveUp: (run: RunRef, reason: string) => Promise<NoInfer<Result>> = endAndThrow,
      mostDeaths?: number,
    ) =>
    (request: Request, call?: number): Promise<Result> => {
      const attempt = new ActivityAttempt(call);
      const work = async (): Promise<Result> => {
        requireSameStore(runtime, request.run);
        return activity(runtime, request, attempt);
      };
      // A local activity has one try. After an error, the workflow calls the same activity in the usual way.
      if (Context.current().info.isLocal) return work();
      return attempt.run(work, { giveUp: (reason) => giveUp(request.run, reason), mostDeaths });
    };
  return {
    admit: (request, call?: number) =>
      new ActivityAttempt(call).run(() => admit(runtime, request), {
        giveUp: (reason) => failAdmission(runtime, request, `nothing was changed: ${reason}`),
        mostDeaths: MOST_DEATHS_IN_ADMISSION,
      }),
    answer: (request) =>
      new ActivityAttempt(undefined).run(() => answer(runtime, request), {
        giveUp: async (message) => ({ problems: [{ message }] }),
        mostDeaths: MOST_DEATHS_IN_ADMISSION,
      }),
    awaitLease: ofRun(awaitLease),
    snapshot: ofRun((_, request) => snapshot(runtime, request), end, MOST_DEATHS_IN_PLANNING),
    readGraph: ofRun((_, request) => readGraph(runtime, request)),
    runSteps: ofRun(runSteps),
    finishApplies: ofRun(finishApplies),
    recordState: ofRun(recordState),
    recordSignal: ofRun(receiveSignal, async (_, dropped) => ({ dropped })),
    finish: ofRun(finishWithOutputs, end),
  };
}

export { usableTypes } from './item-types.js';
export { confirmRuns, endDeadRuns, liveRuns } from './lifecycle/live-runs.js';
export { declareRestored, RestoreDetector } from './lifecycle/restore.js';
export { remindOfExpiries } from './lifecycle/retirement.js';
export type { Runtime } from './runtime.js';
export { takeOverFromDeadWorkers } from './steps/dead-workers.js';
export { Watches } from './watches.js';
