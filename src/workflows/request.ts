import { proxyActivities } from '@temporalio/workflow';
import type { Activities, Answer, Request } from '../model/run/index.js';

const { answer } = proxyActivities<Activities>({
  startToCloseTimeout: '10 minutes',
  heartbeatTimeout: '10 seconds',
  retry: { maximumAttempts: 4 },
});

/** A client's look at the store, or its edit of the inventory. Only workers reach the store. */
export function coppiceRequest(request: Request): Promise<Answer> {
  return answer(request);
}
