import { setImmediate } from 'node:timers/promises';

/**
 * Call it between the long computations of a plan. Timers send the worker's heartbeats and renew its locks, and awaiting
 * SQLite or a provider that does no I/O gives them no turn. They run between the first wait and the second.
 */
export async function letTimersRun(): Promise<void> {
  await setImmediate();
  await setImmediate();
}
