import { isJsonObject } from '../core/index.js';
import type { Phase } from '../plan/index.js';
import type { RunReport } from './report.js';

/** The signal by which an activity that has not finished tells its own workflow what is going on. */
export const NEWS_SIGNAL = 'activityNews';

export interface ActivityNews {
  /** The error after which the activity with this call number is retried. Without `error`, it works again. */
  retry?: { call: number; error?: string };
  /** Steps that have been waiting for a long time, and what for. */
  waits?: { pass: number; phase: Phase; steps: { node: number; reason: string; unskippable?: true }[] };
  /** A stuck thing may be gone, so the run should check now instead of after its backoff. */
  wake?: true;
}

/** Anyone can send a signal, so this keeps only the parts that are well formed. */
export function readNews(payload: unknown): ActivityNews {
  if (!isJsonObject(payload)) return {};
  const { retry, waits, wake } = payload;
  const isRetry = isJsonObject(retry) && typeof retry.call === 'number' && typeof (retry.error ?? '') === 'string';
  const isWaits =
    isJsonObject(waits) &&
    Array.isArray(waits.steps) &&
    waits.steps.every((step) => isJsonObject(step) && Number.isInteger(step.node) && typeof step.reason === 'string');
  return { ...(isRetry && { retry }), ...(isWaits && { waits }), ...(wake === true && { wake }) } as ActivityNews;
}

const RETRYING = 'retrying after an error: ';

export const retryReason = (error: string): string => RETRYING + error;

/** Whether the run's reason is an error that is being retried. */
export const isRetrying = ({ reason }: Pick<RunReport, 'reason'>): boolean => reason?.startsWith(RETRYING) === true;
