import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities, Answer, Request } from '../model/run/index.js';
import { isPast01 } from './version.js';

const LIMITS = { startToCloseTimeout: '10 minutes', retry: { maximumAttempts: 4 } } as const;
const remote = proxyActivities<Activities>({ ...LIMITS, heartbeatTimeout: '10 seconds' });
const local = proxyLocalActivities<Activities>(LIMITS);

/** Reads the store or edits the inventory for a client, which cannot reach the store itself. */
export function coppiceRequest(request: Request): Promise<Answer> {
  // A local activity's input is not written to the history a second time.
  const isUpload = request?.kind === 'findPieces' || request?.kind === 'putPieces';
  return (isUpload && isPast01() ? local : remote).answer(request);
}
