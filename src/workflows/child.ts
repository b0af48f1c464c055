// What `coppice/workflow` exports. It runs in the caller's workflow, and is no part of Coppice's own bundle.

import {
  ApplicationFailure,
  CancelledFailure,
  ChildWorkflowFailure,
  type ChildWorkflowHandle,
  type ChildWorkflowOptions,
  executeChild,
  startChild,
  uuid4,
} from '@temporalio/workflow';
import {
  type Answer,
  RECONCILE_WORKFLOW,
  REQUEST_WORKFLOW,
  type ReconcileInput,
  type Request,
  type RequestKind,
  type Requests,
  type RunReport,
  workflowIdOf,
} from '../model/run/index.js';

export type { Problem } from '../model/core/index.js';
export { literal, type OptionsInput, type Scope } from '../model/input/index.js';
export type {
  InstallationSummary,
  ReconcileInput,
  Request,
  RunReport,
  RunState,
  SignalPayload,
  SignalReport,
} from '../model/run/index.js';

const TASK_QUEUE = 'coppice';

export type RunHandle = ChildWorkflowHandle<(input: ReconcileInput) => Promise<RunReport>>;

/** Starts a run as a child workflow. If the parent closes first, the run is cancelled, and so ends its steps in flight. */
export function startRun(input: ReconcileInput, options: ChildWorkflowOptions = {}): Promise<RunHandle> {
  return startChild(RECONCILE_WORKFLOW, {
    taskQueue: TASK_QUEUE,
    workflowId: workflowIdOf(input.installation.name, uuid4()),
    parentClosePolicy: 'REQUEST_CANCEL',
    ...options,
    args: [input],
  });
}

/** Waits until the run has ended. A run that was refused, failed or was cancelled is a report too, not an error. */
export async function reportOf(run: RunHandle): Promise<RunReport> {
  try {
    return await run.result();
  } catch (error) {
    const cause = error instanceof ChildWorkflowFailure ? error.cause : undefined;
    const [report] =
      ((cause instanceof ApplicationFailure || cause instanceof CancelledFailure) && cause.details) || [];
    if (report) return report as RunReport;
    throw error;
  }
}

export const executeRun = async (input: ReconcileInput, options?: ChildWorkflowOptions): Promise<RunReport> =>
  reportOf(await startRun(input, options));

/** Asks the workers, for example for `{ kind: 'list' }`. A refusal is an `ApplicationFailure` with the answer as its details. */
export async function ask<Kind extends RequestKind>(
  request: Request<Kind> & { kind: Kind },
  options: ChildWorkflowOptions = {},
): Promise<Requests[Kind][1]> {
  const answer: Answer = await executeChild(REQUEST_WORKFLOW, { taskQueue: TASK_QUEUE, ...options, args: [request] });
  if ('value' in answer) return answer.value as Requests[Kind][1];
  if ('parcel' in answer) throw ApplicationFailure.nonRetryable('the answer is sealed or too large', 'parcel', answer);
  const [type, message] = 'error' in answer ? [answer.error, answer.message] : ['refused', answer.problems[0]?.message];
  throw ApplicationFailure.nonRetryable(message, type, answer);
}
