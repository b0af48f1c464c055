import type { Json } from '../core/index.js';

/** The workflow that makes one call for an `activity` item. Only a workflow can schedule an activity. */
export const ACTIVITY_WORKFLOW = 'coppiceActivity';

export interface ActivityCall {
  taskQueue: string;
  activity: string;
  timeoutMs: number;
  heartbeatTimeoutMs?: number;
  request: ActivityRequest;
}

/** The one argument of a service's apply and delete activities. */
export interface ActivityRequest<Params = Json> {
  installation: string;
  item: string;
  params: Params;
}

export const OWN_QUEUE = "its taskQueue is Coppice's own; name the task queue that your service's worker polls";
