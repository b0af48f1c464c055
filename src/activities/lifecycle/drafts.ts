import { Context } from '@temporalio/activity';
import { InvalidInputError } from '../../model/core/index.js';
import { OutOfScope } from '../../model/input/index.js';
import { emptyReport, type RunReport } from '../../model/run/index.js';
import { hasStalledSince } from '../heartbeats.js';
import { leavePlanOfOthers } from '../item-types.js';
import type { Draft } from '../planning/draft.js';
import { PlanningError } from '../planning/expand.js';
import type { Input } from '../planning/input.js';
import { draftRun } from '../planning/restore.js';
import { failedPlans } from '../retries.js';
import type { Runtime } from '../runtime.js';

const PLANNING_ATTEMPTS = 4;

/** Plans the run. Returns a failed report instead if the input is refused, or if the last attempt to plan fails. */
export async function draftOrFailure(runtime: Runtime, input: Input, workflowId: string): Promise<Draft | RunReport> {
  const began = Date.now();
  const failed: RunReport = {
    ...emptyReport(input.installation.name, workflowId, input.options.mode),
    state: 'failed',
  };
  await leavePlanOfOthers(runtime, input.installation.name, async () => input.installation);
  try {
    const draft = await unlessCancelled(draftRun(runtime, input, workflowId));
    return draft.report.problems.length > 0 ? { ...draft.report, state: 'failed' } : draft;
  } catch (error) {
    if (error instanceof OutOfScope || error instanceof InvalidInputError)
      return { ...failed, problems: error.problems };
    if (!(error instanceof PlanningError)) throw error;
    // A request may have timed out only because the worker stood still, so this attempt does not count.
    if (hasStalledSince(began)) throw new Error(error.message);
    if (failedPlans() + 1 < Math.min(PLANNING_ATTEMPTS, input.options.attempts)) throw error;
    const reason = `nothing was changed, since no plan could be made: ${error.message}`;
    return { ...failed, reason };
  }
}

/**
 * Rejects once the run is asked to stop. Planning changes nothing, so nobody has to wait for its end. A race with
 * `context.cancelled` would keep the draft in memory for as long as any timer or socket that the activity has made.
 */
function unlessCancelled(drafting: Promise<Draft>): Promise<Draft> {
  const context = Context.current();
  const { cancellationSignal: signal } = context;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => {
      if (context.cancellationDetails?.cancelRequested) reject(signal.reason);
    };
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    drafting.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}
