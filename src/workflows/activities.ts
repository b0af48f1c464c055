import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities } from '../model/run/index.js';
import { numbered } from './retried-errors.js';
import { isPast01 } from './version.js';

// Temporal refuses a summary of over 400 bytes, and a character can take four.
const SUMMARY_CHARACTERS = 95;

/** Returns proxies of the activities. The Temporal UI shows `summary` beside each call. */
export function activities(summary: string): Activities {
  const proxies = proxyActivities<Record<string, (request: unknown, call: number) => Promise<unknown>>>({
    summary: [...summary].slice(0, SUMMARY_CHARACTERS).join(''),
    // Coppice enforces each step's timeout and attempts itself. The heartbeat timeout detects a dead worker.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '10 seconds',
    retry: { initialInterval: '500 milliseconds', maximumInterval: '5 seconds' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
  return new Proxy({} as Activities, {
    get: (_, name: string) => (request: unknown) =>
      numbered((call) => proxies[name]?.(request, call) as Promise<unknown>),
  });
}

/**
 * Calls an activity that only writes to the store. For a small pass it is first tried inside the workflow task, which
 * saves two round trips through Temporal. Retries, long waits and the errors on show are left to the usual call.
 */
export function bookkeeping<T>(summary: string, isSmall: boolean, call: (of: Activities) => Promise<T>): Promise<T> {
  if (!isSmall || !isPast01()) return call(activities(summary));
  // Queries and signals wait for a local activity.
  const local = proxyLocalActivities<Activities>({
    summary,
    scheduleToCloseTimeout: '3 seconds',
    retry: { maximumAttempts: 1 },
  });
  return call(local).catch(() => call(activities(summary)));
}
