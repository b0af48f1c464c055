import { Context } from '@temporalio/activity';
import { ActivityNotFoundError, type Client, isGrpcServiceError, WorkflowNotFoundError } from '@temporalio/client';
import { passingOver } from '../../model/core/index.js';
import { RECONCILE_WORKFLOW, SEARCH_ATTRIBUTES } from '../../model/run/index.js';
import type { RunRow } from '../../store/index.js';

const CLOSED = new Set(['COMPLETED', 'FAILED', 'CANCELLED', 'TERMINATED', 'TIMED_OUT']);

const OPEN_RUNS = { query: `WorkflowType = '${RECONCILE_WORKFLOW}' AND ExecutionStatus = 'Running'` };

/** Whether the run's workflow has closed, with all its continuations. A newer workflow with the same id does not count. */
export async function isChainClosed(
  client: Client,
  { id, workflow_id }: Pick<RunRow, 'id' | 'workflow_id'>,
): Promise<boolean> {
  const found = await client.workflow.getHandle(workflow_id).describe().catch(passingOver(WorkflowNotFoundError));
  return !found || CLOSED.has(found.status.name) || (found.raw.workflowExecutionInfo?.firstRunId || id) !== id;
}

/** Returns the run ids that Temporal lists as running. The list lags behind, so one that it lacks may be running too. */
export async function runningWorkflows(client: Client): Promise<Set<string>> {
  const ids = new Set<string>();
  try {
    for await (const { runId } of client.workflow.list(OPEN_RUNS)) ids.add(runId);
  } catch (error) {
    if (!isRefusal(error as Error)) throw error;
  }
  return ids;
}

/** Returns the id of the client's namespace. It differs between Temporal servers, and changes if one loses its data. */
export async function temporalId(client: Client): Promise<string> {
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace: client.options.namespace });
  return namespaceInfo?.id ?? '';
}

// Well below the heartbeat timeout, before which Temporal gives up on no attempt.
const SURELY_CURRENT_MS = 5000;

/** Whether the attempt is old enough for Temporal to have given up on it. */
export const mayBeLate = ({ info } = Context.current()): boolean =>
  Date.now() - info.currentAttemptScheduledTimestampMs >= SURELY_CURRENT_MS;

/** Throws if Temporal has given up on this attempt, as after a freeze. Its workflow may have ended since. */
export async function requireCurrentAttempt(): Promise<void> {
  const { client, info } = Context.current();
  if (!mayBeLate()) return;
  await client.activity.heartbeat(info.taskToken, info.heartbeatDetails).catch((error: unknown) => {
    if (error instanceof ActivityNotFoundError) throw error;
  });
}

const RECHECK_MS = 60_000;
// gRPC's INVALID_ARGUMENT, PERMISSION_DENIED and UNIMPLEMENTED.
const REFUSALS = [3, 7, 12];

/** Whether Temporal has refused a request, as opposed to failing to answer it. */
export const isRefusal = (error: Error): boolean =>
  [error, error.cause].some((cause) => isGrpcServiceError(cause) && REFUSALS.includes(cause.code));

const searchable = new WeakMap<Client, Map<object, { answer: boolean; until: number }>>();

/** Whether the namespace has Coppice's search attributes. Setting one that it lacks would fail every workflow task. */
export async function hasSearchAttributes(client: Client, names: object = SEARCH_ATTRIBUTES): Promise<boolean> {
  const answers = searchable.get(client) ?? new Map();
  const known = answers.get(names);
  if (known && known.until > Date.now()) return known.answer;
  const query = Object.values(names)
    .map((name) => `${name} = 'none'`)
    .join(' AND ');
  const answer = await client.workflow.count(query).then(
    () => true,
    (error: Error) => {
      if (isRefusal(error)) return false;
      throw error;
    },
  );
  searchable.set(client, answers.set(names, { answer, until: Date.now() + RECHECK_MS }));
  return answer;
}

type HistoryEvent = NonNullable<
  Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistoryReverse']>>['history']
>['events'] extends (infer Event)[] | null | undefined
  ? Event
  : never;

const RECENT_EVENTS = 1000;

/** Returns the newest history events of the current activity's workflow, newest first. They name a signal's sender. */
export async function recentEvents(): Promise<HistoryEvent[]> {
  const { client, info } = Context.current();
  const request = { namespace: info.namespace, execution: info.workflowExecution, maximumPageSize: RECENT_EVENTS };
  // Not knowing the sender is no reason to hold up a signal.
  const answer = await client.workflowService.getWorkflowExecutionHistoryReverse(request).catch(() => undefined);
  return answer?.history?.events ?? [];
}

/** Who started the current activity's workflow: the parent of a child, and otherwise a client. */
export async function startedBy(): Promise<string | undefined> {
  const started = (await recentEvents()).at(-1)?.workflowExecutionStartedEventAttributes;
  return started?.parentWorkflowExecution?.workflowId || started?.identity || undefined;
}
