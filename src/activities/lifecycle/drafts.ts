import { Context } from '@temporalio/activity';
import { emptyReport, type RunReport } from '../../model/run/index.js';
import type { Draft } from '../planning/draft.js';
import { PlanningError } from '../planning/expand.js';
import type { Input } from '../planning/input.js';
import { draftRun } from '../planning/restore.js';
import type { Runtime } from '../runtime.js';

const PLANNING_ATTEMPTS = 4;

/** Plans the run. Returns a failed report instead if the input is refused, or if the last attempt to plan fails. */
export async function draftOrFailure(runtime: Runtime, input: Input, workflowId: string): Promise<Draft | RunReport> {
  try {
    const draft = await draftRun(runtime, input, workflowId);
    return draft.report.problems.length > 0 ? { ...draft.report, state: 'failed' } : draft;
  } catch (error) {
    const attempts = Math.min(PLANNING_ATTEMPTS, input.options.attempts);
    if (!(error instanceof PlanningError) || Context.current().info.attempt < attempts) throw error;
    const reason = `nothing was changed, since no plan could be made: ${error.message}`;
    return { ...emptyReport(input.installation.name, workflowId, input.options.mode), state: 'failed', reason };
  }
}
