import type { Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import type { Outcome, Phase } from '../model/plan/index.js';
import type { RunRef } from '../model/run/index.js';
import type { Providers } from '../providers/contract/index.js';
import type { Locks, Plans, Store } from '../store/index.js';
import type { Watches } from './watches.js';

/** What the activities of one worker share. */
export interface Runtime {
  store: Store;
  providers: Providers;
  /** The types of the providers that are not built in. */
  customTypes: ReadonlySet<string>;
  locks: Locks;
  plans: Plans;
  watches: Watches;
  /** Marks the store as restored if Temporal knows of runs that it lacks. */
  restores: { check(client: Client, taskQueue: string): Promise<void> };
  /** Refuse every start, edit and signal that could change anything, unless it is sealed with one of the worker's keys. */
  requireSealed: boolean;
  /** A drift check needs no seal even then, since a Schedule cannot make one. The embedded stack takes no such start. */
  takesPlainChecks: boolean;
  /** How long a step may last before the run says what it waits for. */
  announceAfterMs: number;
  /** The grace period of a run that names none. */
  graceMs: number;
  /** Aborted when the worker begins to shut down. */
  stopping: AbortSignal;
  onAttempt?(attempt: { type: string; phase: Phase; outcome: Outcome; milliseconds: number }): void;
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
