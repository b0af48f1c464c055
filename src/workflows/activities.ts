import { ActivityCancellationType, proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../model/run/index.js';

// Temporal refuses a summary of over 400 bytes, and a character can take four.
const SUMMARY_CHARACTERS = 95;

/** The activities, under the summary that the Temporal UI shows beside them. */
export function activities(summary: string): Activities {
  return proxyActivities<Activities>({
    summary: [...summary].slice(0, SUMMARY_CHARACTERS).join(''),
    // Items have their own timeouts and attempts. What Temporal bounds is how long a dead worker goes unnoticed.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '10 seconds',
    retry: { initialInterval: '500 milliseconds', maximumInterval: '5 seconds' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
}
