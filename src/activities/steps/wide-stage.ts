import pLimit, { type LimitFunction } from 'p-limit';
import { chunks } from '../../store/index.js';

const SLICE_STEPS = 250;
// A slice has to keep all slots busy for as long as it takes to record the next slice's intents.
const ROUNDS_A_SLICE = 4;

/**
 * Runs some steps of a stage, each in one of the `slots`. Calls `beginNext` when a step has ended, or at once
 * if the steps cannot fill the slots.
 */
export type RunSlice = (nodes: number[], slots: LimitFunction, beginNext: () => void) => Promise<void>;

/**
 * Runs a stage, `width` steps at a time. A wide one is cut into slices, and a slice begins once the one before it has
 * freed a slot. The store's transactions then overlap with the providers' calls, and the target is not left idle.
 * After an error or a stop no further slice begins. It returns, or throws, only when every slice has ended.
 */
export async function runInSlices(
  nodes: number[],
  width: number,
  stop: AbortSignal,
  runSlice: RunSlice,
): Promise<void> {
  const slots = pLimit(width);
  const slices: Promise<void>[] = [];
  const errors: unknown[] = [];
  for (const slice of chunks(nodes, Math.max(SLICE_STEPS, width * ROUNDS_A_SLICE))) {
    await new Promise<void>((next) => {
      slices.push(
        runSlice(slice, slots, next)
          .catch((error: unknown) => void errors.push(error))
          .finally(next),
      );
    });
    if (stop.aborted || errors.length > 0) break;
  }
  await Promise.all(slices);
  if (errors.length > 0) throw errors[0];
}
