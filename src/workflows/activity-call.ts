import { ActivityCancellationType, ApplicationFailure, scheduleActivity, workflowInfo } from '@temporalio/workflow';
import { type ActivityCall, OWN_QUEUE } from '../model/run/index.js';

/** One attempt of an `activity` item. It stays open until the service's activity has ended or timed out. */
export async function coppiceActivity(call: ActivityCall): Promise<unknown> {
  const { taskQueue, activity, timeoutMs, heartbeatTimeoutMs, request } = call;
  // Temporal takes an empty name for the workflow's own queue.
  if (!taskQueue || taskQueue === workflowInfo().taskQueue) throw ApplicationFailure.nonRetryable(OWN_QUEUE);
  // Only these fields are passed on, so a file cannot forge a request to the activities of another Coppice worker.
  const { installation, item, params } = request;
  return scheduleActivity(activity, [{ installation, item, params }], {
    taskQueue,
    scheduleToCloseTimeout: timeoutMs,
    heartbeatTimeout: heartbeatTimeoutMs,
    retry: { maximumAttempts: 1 },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    allowEagerDispatch: false,
  });
}
