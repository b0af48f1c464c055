import { Context } from '@temporalio/activity';
import type { WorkflowExecutionInfo } from '@temporalio/client';
import { valueAt } from '../../model/core/index.js';
import { mayBeRunOf } from '../../model/run/index.js';
import { openRuns, readState, runOfWorkflow } from '../../store/index.js';
import { poll, workflowInput } from '../../support/index.js';
import type { Runtime } from '../runtime.js';
import { isRefusal, OPEN_RUNS } from './chains.js';

const POLL_MS = 200;
// Temporal lists a workflow up to about this long after its start.
const LISTING_DELAY_MS = 1200;

/**
 * Waits until the applies that were started before this destroy have been queued or refused. An apply plans before it
 * is queued, so a destroy would overtake it, and leave all that it creates. Returns whether a run is ahead.
 */
export async function awaitEarlierApplies(runtime: Runtime, installation: string): Promise<boolean> {
  const { store, stopping } = runtime;
  const context = Context.current();
  const { workflowId = '', runId } = context.info.workflowExecution ?? {};
  const { startTime } = await context.client.workflow.getHandle(workflowId, runId).describe();
  const began = Date.now();
  const look = async () => {
    const isWaiting = await hasUnqueuedApply(runtime, installation, startTime).catch((error: Error) => {
      // A worker that may not list workflows still waits for the runs that the store knows.
      if (isRefusal(error)) return false;
      throw error;
    });
    const hasRunAhead = (await openRuns(store.db, installation)).length > 0;
    // With nothing to destroy so far, it is worth waiting until the list is certain to be complete.
    const isKnown = hasRunAhead || (await readState(store.db, installation)).state.exists;
    if (!isWaiting && (isKnown || Date.now() - began > LISTING_DELAY_MS)) return { hasRunAhead };
    stopping.throwIfAborted();
    return undefined;
  };
  return (await poll(look, { everyMs: POLL_MS, signal: context.cancellationSignal })).hasRunAhead;
}

async function hasUnqueuedApply({ store }: Runtime, installation: string, before: Date): Promise<boolean> {
  const { client, info } = Context.current();
  const mayBeOurs = ({ workflowId, startTime, taskQueue }: WorkflowExecutionInfo): boolean =>
    startTime <= before && taskQueue === info.taskQueue && mayBeRunOf(installation, workflowId);
  for await (const other of client.workflow.list(OPEN_RUNS)) {
    if (!mayBeOurs(other) || (await runOfWorkflow(store.db, other.workflowId))?.id === other.runId) continue;
    // A run that has continued as new has no `installation` in its input, and was queued long ago.
    const input = await workflowInput(client, other.workflowId, other.runId);
    const isApply = (valueAt(input, ['options', 'mode']) ?? 'apply') === 'apply';
    if (isApply && valueAt(input, ['installation', 'name']) === installation) return true;
  }
  return false;
}
