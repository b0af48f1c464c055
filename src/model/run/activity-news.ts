import { isCause, isJsonObject, type Json } from '../core/index.js';
import type { Phase } from '../plan/index.js';
import type { Stuck } from './report.js';

/** The signal by which an activity that has not finished tells its own workflow what is going on. */
export const NEWS_SIGNAL = 'activityNews';

export type StepWait = Pick<Stuck, 'reason' | 'cause' | 'unskippable'>;

export interface ActivityNews {
  /**
   * The error after which the activity with this call number is retried or, with `isWait`, what it is waiting for.
   * Without `error`, it works again.
   */
  retry?: { call: number; error?: string; isWait?: boolean };
  /** The worker of an attempt that may have timed out is alive. Only later attempts read this. */
  alive?: { activityId: string; attempt: number; hasEnded: boolean };
  /** Steps that have been waiting for a long time, and what for. */
  waits?: { pass: number; phase: Phase; steps: (StepWait & { node: number })[] };
  /** The same for steps that have only begun to wait. It is shown as progress, and takes no signal. */
  briefWaits?: ActivityNews['waits'];
  /** A stuck thing may be gone, so the run should check now instead of after its backoff. */
  wake?: true;
}

const isStepWait = (step: Json): boolean =>
  isJsonObject(step) &&
  Number.isInteger(step.node) &&
  typeof step.reason === 'string' &&
  (step.cause === undefined || isCause(step.cause));

const isWaits = (waits: Json | undefined): boolean =>
  isJsonObject(waits) && Array.isArray(waits.steps) && waits.steps.every(isStepWait);

/** Anyone can send a signal, so this keeps only the parts that are well formed. */
export function readNews(payload: unknown): ActivityNews {
  if (!isJsonObject(payload)) return {};
  const { retry, waits, briefWaits, wake } = payload;
  const isRetry = isJsonObject(retry) && typeof retry.call === 'number' && typeof (retry.error ?? '') === 'string';
  return {
    ...(isRetry && { retry }),
    ...(isWaits(waits) && { waits }),
    ...(isWaits(briefWaits) && { briefWaits }),
    ...(wake === true && { wake }),
  } as ActivityNews;
}
