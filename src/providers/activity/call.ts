import { addAbortListener } from 'node:events';
import { Context } from '@temporalio/activity';
import {
  ApplicationFailure,
  type Client,
  TimeoutFailure,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  type WorkflowHandle,
} from '@temporalio/client';
import { PermanentError } from '../../model/core/index.js';
import { durationMs } from '../../model/input/index.js';
import { ACTIVITY_WORKFLOW, type ActivityCall } from '../../model/run/index.js';
import { hashOf } from '../../support/index.js';
import type { Step } from '../contract/index.js';
import { type ActivitySpec, fitsPayload, TOO_LARGE } from './spec.js';

// Ends a call's workflow that no worker is left to end.
const WORKFLOW_MARGIN_MS = 30_000;

/** Runs one of the item's activities and gives its result. */
export async function callActivity(step: Step<ActivitySpec>, activity: string): Promise<unknown> {
  const { client, info } = Context.current();
  if (!fitsPayload(step.spec.params)) throw new PermanentError(TOO_LARGE);
  // One id for each thing: Temporal refuses a call while the one of an earlier attempt is open.
  const workflowId = `coppice-activity-${hashOf([info.taskQueue, step.key])}`;
  const subject = `the activity ${activity} on the task queue ${step.spec.taskQueue}`;
  let own: WorkflowHandle | undefined;
  try {
    while (!own) own = await startInTurn(client, { taskQueue: info.taskQueue, workflowId }, step, activity);
    return await resultOf(own, step.signal);
  } catch (error) {
    if (error instanceof WorkflowFailedError) throw failureOf(subject, error);
    // Whether or not this gets through, the next attempt waits for the call to end.
    await own?.cancel().catch(() => {});
    throw step.signal.aborted ? new Error(`${subject} has not answered`) : error;
  }
}

// A worker's own connection takes no AbortSignal.
function resultOf(handle: WorkflowHandle, signal: AbortSignal): Promise<unknown> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    handle
      .result()
      .then(resolve, reject)
      .finally(() => listener[Symbol.dispose]());
  });
}

function callOf({ spec, installation, name, deadline }: Step<ActivitySpec>, activity: string): ActivityCall {
  return {
    taskQueue: spec.taskQueue,
    activity,
    timeoutMs: Math.max(1, deadline - Date.now()),
    heartbeatTimeoutMs: spec.heartbeatTimeout === undefined ? undefined : durationMs(spec.heartbeatTimeout),
    request: { installation, item: name, params: spec.params },
  };
}

/** Where an earlier call is still open, waits for its end instead and answers nothing. */
async function startInTurn(
  client: Client,
  where: { taskQueue: string; workflowId: string },
  step: Step<ActivitySpec>,
  activity: string,
): Promise<WorkflowHandle | undefined> {
  const call = callOf(step, activity);
  const workflowExecutionTimeout = call.timeoutMs + WORKFLOW_MARGIN_MS;
  try {
    return await client.workflow.start(ACTIVITY_WORKFLOW, { ...where, args: [call], workflowExecutionTimeout });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
  await resultOf(client.workflow.getHandle(where.workflowId), step.signal).catch((error: unknown) => {
    if (!(error instanceof WorkflowFailedError)) throw error;
  });
  return undefined;
}

function failureOf(subject: string, error: Error): Error {
  if (error instanceof TimeoutFailure) return new Error(`${subject} has not answered`);
  if (error instanceof ApplicationFailure) return new (error.nonRetryable ? PermanentError : Error)(error.message);
  return error.cause instanceof Error ? failureOf(subject, error.cause) : new Error(`${subject}: ${error.message}`);
}
