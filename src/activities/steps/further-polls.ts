import type { LimitFunction } from 'p-limit';
import { poll } from '../../support/index.js';

/** About what Temporal and the store take for an activity that waits for one step. */
const ACTIVITY_MS = 40;
const PAUSE_MS = 250;

/**
 * Polls a batch's pending steps again, for no longer than an activity for each of them would take. So a few go straight to
 * their own, and many that end soon need none. `again` removes a step from `pending` unless it is to be polled once more.
 */
export async function pollFurther<Step>(
  pending: ReadonlyMap<Step, unknown>,
  slots: LimitFunction,
  again: (step: Step) => Promise<unknown>,
): Promise<void> {
  const began = Date.now();
  const isWorthIt = (): boolean => Date.now() + PAUSE_MS - began < pending.size * ACTIVITY_MS;
  let isFirst = true;
  const round = async (): Promise<boolean> => {
    if (!isFirst) await slots.map([...pending.keys()], again);
    isFirst = false;
    return !isWorthIt();
  };
  await poll(round, { everyMs: PAUSE_MS });
}
