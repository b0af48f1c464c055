import { proxyActivities } from '@temporalio/workflow';
import type { Activities, Answer, Request } from '../model/run/index.js';

const { answer } = proxyActivities<Activities>({
  startToCloseTimeout: '10 minutes',
  heartbeatTimeout: '10 seconds',
  retry: { maximumAttempts: 4 },
});

/** Reads the store or edits the inventory for a client, which cannot reach the store itself. */
export function coppiceRequest(request: Request): Promise<Answer> {
  return answer(request);
}
