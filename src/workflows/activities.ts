import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../model/run/index.js';
import { numbered } from './retried-errors.js';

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
