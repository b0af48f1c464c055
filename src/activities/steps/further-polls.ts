import { setTimeout as sleep } from 'node:timers/promises';
import type { LimitFunction } from 'p-limit';

/** About what Temporal and the store take for an activity that waits for one step. */
const ACTIVITY_MS = 40;
const PAUSE_MS = 250;

/**
 * Polls a batch's pending steps again, for no longer than an activity for each of them would take. So a few go straight to
 * their own, and many that end soon need none. `poll` removes a step from `pending` once it has ended.
 */
export async function pollFurther<Step>(
  pending: ReadonlyMap<Step, unknown>,
  slots: LimitFunction,
  mustStop: () => boolean,
  poll: (step: Step) => Promise<unknown>,
): Promise<void> {
  const began = Date.now();
  while (Date.now() + PAUSE_MS - began < pending.size * ACTIVITY_MS && !mustStop()) {
    await sleep(PAUSE_MS);
    await slots.map([...pending.keys()], poll);
  }
}
