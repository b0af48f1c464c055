import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Outcome, Phase } from '../model/plan/index.js';
import type { RunRef } from '../model/run/index.js';
import type { Providers } from '../providers/contract/index.js';
import type { Locks, Plans, Store } from '../store/index.js';

/** What the activities of one worker share. */
export interface Runtime {
  store: Store;
  providers: Providers;
  locks: Locks;
  plans: Plans;
  /** Aborted when the worker begins to shut down. */
  stopping: AbortSignal;
  onAttempt?(attempt: { type: string; phase: Phase; outcome: Outcome; milliseconds: number }): void;
}

const HEARTBEAT_EVERY_MS = 1000;

/** Heartbeats while `work` runs, so that Temporal soon notices a dead worker and can deliver a cancellation. */
export async function heartbeating<T>(work: () => Promise<T>, progress?: () => unknown): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(progress?.()), HEARTBEAT_EVERY_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** Throws if the run began on another store. Temporal retries, so a worker with the right store can take the step. */
export function requireSameStore({ store }: Runtime, run: RunRef): void {
  if (store.id === run.store) return;
  throw ApplicationFailure.retryable(
    `This worker has another store (${store.description}) than the one that the run began on, and refuses the step. ` +
      'Give all workers of a task queue the same COPPICE_DATABASE_URL.',
    'WrongStore',
  );
}
