import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { passingOver } from '../model/core/index.js';
import { hasEnded, RECONCILE_WORKFLOW, REQUEST_WORKFLOW, waitsForPerson } from '../model/run/index.js';
import { openRuns, runOfWorkflow, type Store } from '../store/index.js';

/** Whether any workflow of the task queue has something to do other than wait for a person. */
export async function hasWorkingRun(client: Client, store: Store, taskQueue: string): Promise<boolean> {
  const waiting = new Set(
    (await openRuns(store.db)).filter((row) => waitsForPerson(row.state)).map((row) => row.workflow_id),
  );
  const running = client.workflow.list({ query: "ExecutionStatus = 'Running'" });
  for await (const { workflowId, type, taskQueue: queue } of running) {
    if (queue !== taskQueue || (type === REQUEST_WORKFLOW && (await isDeleted(client, workflowId)))) continue;
    if (!waiting.has(workflowId) && !(await wasEndedElsewhere(store, workflowId))) return true;
    // A waiting run is busy if it is handling a signal. Its `runSteps` activities only poll stuck things, and do not count.
    const { raw } = await client.workflow.getHandle(workflowId).describe();
    if (raw.pendingWorkflowTask || raw.pendingActivities?.some((pending) => pending.activityType?.name !== 'runSteps'))
      return true;
  }
  return false;
}

/** Whether a run has been started whose admission has not ended, so that the store does not know it yet. */
export async function hasUnadmittedRun(client: Client, store: Store): Promise<boolean> {
  const query = `ExecutionStatus = 'Running' AND WorkflowType = '${RECONCILE_WORKFLOW}'`;
  for await (const { workflowId } of client.workflow.list({ query })) {
    if (await runOfWorkflow(store.db, workflowId)) continue;
    // The list lags behind, and may still have a run that was refused.
    if ((await client.workflow.getHandle(workflowId).describe()).status.name === 'RUNNING') return true;
  }
  return false;
}

/** A client deletes its uploads as soon as they end, and the list may never learn of that end. */
async function isDeleted(client: Client, workflowId: string): Promise<boolean> {
  return !(await client.workflow.getHandle(workflowId).describe().catch(passingOver(WorkflowNotFoundError)));
}

/** A runner with another Temporal supersedes a waiting run in the store alone, and its workflow here stays open. */
async function wasEndedElsewhere(store: Store, workflowId: string): Promise<boolean> {
  const row = await runOfWorkflow(store.db, workflowId);
  return row !== undefined && hasEnded(row.state);
}
