import type { Activities, RunRef } from '../model/run/index.js';
import { admit } from './lifecycle/admit.js';
import { finish } from './lifecycle/finish.js';
import { finishApplies } from './lifecycle/finish-applies.js';
import { awaitLease } from './lifecycle/lease.js';
import { recordState } from './lifecycle/progress.js';
import { recordSignal } from './lifecycle/signals.js';
import { readGraph, snapshot } from './lifecycle/snapshot.js';
import { answer } from './requests/answer.js';
import { heartbeating, type Runtime, requireSameStore } from './runtime.js';
import { runSteps } from './steps/run-steps.js';

export function createActivities(runtime: Runtime): Activities {
  const ofRun =
    <Request extends { run: RunRef }, Result>(activity: (runtime: Runtime, request: Request) => Promise<Result>) =>
    async (request: Request): Promise<Result> => {
      requireSameStore(runtime, request.run);
      return heartbeating(() => activity(runtime, request));
    };
  return {
    admit: (request) => heartbeating(() => admit(runtime, request)),
    answer: (request) => heartbeating(() => answer(runtime, request)),
    awaitLease: ofRun(awaitLease),
    snapshot: ofRun(snapshot),
    readGraph: ofRun(readGraph),
    finishApplies: ofRun(finishApplies),
    recordState: ofRun(recordState),
    recordSignal: ofRun(recordSignal),
    finish: ofRun(finish),
    // It heartbeats by itself, with its progress.
    async runSteps(request) {
      requireSameStore(runtime, request.run);
      return runSteps(runtime, request);
    },
  };
}

export { confirmRuns } from './lifecycle/live-runs.js';
export type { Runtime } from './runtime.js';
