import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import {
  ApplicationFailure,
  CancelledFailure,
  Client,
  type ClientOptions,
  Connection,
  type ConnectionOptions,
  ServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { NoRunError, UnavailableError } from '../../model/core/index.js';
import { mayBeRunOf, RECONCILE_WORKFLOW } from '../../model/run/index.js';
import { workflowInput } from '../workflow-input.js';
import type { Failure, TemporalCalls } from './calls.js';

export async function openTemporal(
  namespace: string,
  settings: ConnectionOptions,
  options: Pick<ClientOptions, 'dataConverter' | 'interceptors'> = {},
): Promise<Client> {
  try {
    return new Client({ ...options, namespace, connection: await Connection.connect(settings) });
  } catch (error) {
    const where = settings.address ?? 'localhost:7233';
    const message = `Temporal at ${where} cannot be reached (${rootMessage(error as Error)}). Check TEMPORAL_ADDRESS.`;
    throw new UnavailableError(message, { cause: error });
  }
}

export function callsThrough(client: Client): TemporalCalls {
  const { workflow, workflowService } = client;
  const call =
    <Request extends object, Answer>(make: (request: Request) => Promise<Answer>) =>
    (request: Request, signal?: AbortSignal): Promise<Answer> =>
      underSignal(client, signal, () => make(request)).catch((error: unknown) => {
        signal?.throwIfAborted();
        throw asOwnError(error, request);
      });

  return {
    start: call(async ({ type, workflowId, taskQueue, input, timeoutMs, summary, details }) => {
      try {
        await workflow.start(type, {
          workflowId,
          taskQueue,
          args: [input],
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          workflowExecutionTimeout: timeoutMs,
          staticSummary: summary,
          staticDetails: details,
        });
        return true;
      } catch (error) {
        if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
        throw error;
      }
    }),
    result: call(async ({ workflowId }) => {
      try {
        return { value: await workflow.result(workflowId) };
      } catch (error) {
        if (error instanceof WorkflowFailedError) return { failure: failureOf(error) };
        throw error;
      }
    }),
    query: call(({ workflowId, name, timeoutMs }) =>
      client.withDeadline(Date.now() + timeoutMs, () => workflow.getHandle(workflowId).query(name)),
    ),
    signal: call(({ workflowId, name, payload }) => workflow.getHandle(workflowId).signal(name, payload)),
    // The SDK's own cancel has no place for a reason.
    cancel: call(async ({ workflowId, sender, reason }) => {
      const request = { namespace: client.options.namespace, workflowExecution: { workflowId }, reason };
      await workflowService.requestCancelWorkflowExecution({ ...request, requestId: randomUUID(), identity: sender });
    }),
    terminate: call(async ({ workflowId, reason }) => void (await workflow.getHandle(workflowId).terminate(reason))),
    delete: call(async ({ workflowId }) => {
      const { namespace } = client.options;
      await workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId } });
    }),
    describe: call(async ({ workflowId }) => {
      const { type, runId, status, historyLength, raw } = await workflow.getHandle(workflowId).describe();
      const firstRunId = raw.workflowExecutionInfo?.firstRunId ?? undefined;
      return { type, runId, firstRunId, isTerminated: status.name === 'TERMINATED', historyLength };
    }),
    input: call(({ workflowId, runId }) => workflowInput(client, workflowId, runId)),
    runsOf: call(async ({ installation, taskQueue, limit }) => {
      const ids: string[] = [];
      const query = `WorkflowType = '${RECONCILE_WORKFLOW}' AND ExecutionStatus = 'Running'`;
      for await (const { workflowId, taskQueue: queue } of workflow.list({ query })) {
        if (queue === taskQueue && mayBeRunOf(installation, workflowId) && ids.push(workflowId) === limit) break;
      }
      return ids;
    }),
  };
}

async function underSignal<T>(client: Client, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  signal.throwIfAborted();
  // The SDK adds a listener for each request and removes none, so it gets a signal that ends with the call.
  const own = AbortSignal.any([signal]);
  setMaxListeners(0, own);
  return client.withAbortSignal(own, work);
}

function asOwnError(error: unknown, { workflowId }: { workflowId?: string }): unknown {
  if (error instanceof WorkflowNotFoundError) return new NoRunError(`Temporal has no run ${workflowId}.`);
  if (!(error instanceof ServiceError)) return error;
  const cause = error.cause instanceof Error ? `: ${error.cause.message}` : '';
  return new UnavailableError(`${error.message}${cause}`, { cause: error });
}

function failureOf(error: WorkflowFailedError): Failure {
  const { cause } = error;
  const isCancelled = cause instanceof CancelledFailure;
  const detail = isCancelled || cause instanceof ApplicationFailure ? cause.details?.[0] : undefined;
  return { message: rootMessage(error), isCancelled, detail };
}

const rootMessage = (error: Error): string => (error.cause instanceof Error ? rootMessage(error.cause) : error.message);
