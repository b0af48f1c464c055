import pLimit, { type LimitFunction } from 'p-limit';
import { chunks } from '../../store/index.js';

const PART_STEPS = 250;
// A part has to keep all slots busy for as long as it takes to record the next part's intents.
const ROUNDS_A_PART = 4;

/**
 * Runs some steps of a stage, each in one of the `slots`. Calls `beginNext` when a step has ended, or at once
 * if the steps cannot fill the slots.
 */
export type RunPart = (nodes: number[], slots: LimitFunction, beginNext: () => void) => Promise<void>;

/**
 * Runs a stage, `width` steps at a time. A wide one is cut into parts, and a part begins once the one before it has
 * freed a slot. The store's transactions then overlap with the providers' calls, and the target is not left idle.
 * After an error or a stop no further part begins. It returns, or throws, only when every part has ended.
 */
export async function runInParts(nodes: number[], width: number, stop: AbortSignal, runPart: RunPart): Promise<void> {
  const slots = pLimit(width);
  const parts: Promise<void>[] = [];
  const errors: unknown[] = [];
  for (const part of chunks(nodes, Math.max(PART_STEPS, width * ROUNDS_A_PART))) {
    await new Promise<void>((next) => {
      parts.push(
        runPart(part, slots, next)
          .catch((error: unknown) => void errors.push(error))
          .finally(next),
      );
    });
    if (stop.aborted || errors.length > 0) break;
  }
  await Promise.all(parts);
  if (errors.length > 0) throw errors[0];
}
