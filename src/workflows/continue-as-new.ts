import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { isJsonObject } from '../model/core/index.js';
import type { Carried } from '../model/run/index.js';
import type { RunKeeper } from './run.js';
import type { SignalDesk } from './signal-desk.js';

/** Returns undefined unless this workflow has continued as new: a caller cannot pass `carried` to skip admission. */
export function carriedBy(input: unknown): Carried | undefined {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  // A retry and a scheduled run also continue from another, but with the input that the caller gave.
  const hasContinued = continuedFromExecutionRunId !== undefined && attempt === 1 && !cronSchedule;
  return hasContinued && isJsonObject(input) ? (input.carried as unknown as Carried | undefined) : undefined;
}

/** Call it with no step in flight. It returns only for what a new history would forget: a stop request, or an Update. */
export async function continueUnlessStopped(run: RunKeeper, desk: SignalDesk): Promise<void> {
  await desk.flushLog();
  if (!run.state.stop && !desk.owesAnswer) await continueAsNew({ carried: run.carry() });
}
