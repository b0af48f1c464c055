import type { WorkerOptions } from '@temporalio/worker';
import type { Store } from '../store/index.js';
import { poll } from '../support/index.js';

// Many activities only wait, for a finalizer or for the run ahead, and must not keep the others from a slot.
const MOST_ACTIVITIES = 2000;
const MOST_BACKLOG = 8;
const POLL_MS = 20;
// A store that does not answer has a backlog for good, and only an activity can show that as its run's reason.
const LONGEST_WAIT_MS = 500;

/**
 * How many tasks a worker takes at once. While its queries queue for the store, further activities are left with
 * Temporal, where waiting costs nothing and another worker can take them.
 */
export function slotOptions({ backlog }: Store): Pick<WorkerOptions, 'tuner' | 'maxConcurrentActivityTaskExecutions'> {
  if (!backlog) return { maxConcurrentActivityTaskExecutions: MOST_ACTIVITIES };
  let taken = 0;
  const take = (isOverdue = false): object | null => {
    if (taken >= MOST_ACTIVITIES || (backlog() >= MOST_BACKLOG && !isOverdue)) return null;
    taken++;
    return {};
  };
  // The numbers of the fixed slots are the SDK's defaults.
  return {
    tuner: {
      workflowTaskSlotSupplier: { type: 'fixed-size', numSlots: 40 },
      localActivityTaskSlotSupplier: { type: 'fixed-size', numSlots: 100 },
      nexusTaskSlotSupplier: { type: 'fixed-size', numSlots: 100 },
      activityTaskSlotSupplier: {
        type: 'custom',
        async reserveSlot(_, signal) {
          signal.throwIfAborted();
          const due = Date.now() + LONGEST_WAIT_MS;
          return poll(() => take(Date.now() >= due) ?? undefined, { everyMs: POLL_MS, signal });
        },
        tryReserveSlot: () => take(),
        markSlotUsed() {},
        releaseSlot: () => void taken--,
      },
    },
  };
}
