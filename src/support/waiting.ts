// What a piece of work is waiting for, told by the code that waits to whoever watches the work, however far apart they are.
import { AsyncLocalStorage } from 'node:async_hooks';

export interface OutsideWait {
  /** Completes "waiting for". It may change while the wait lasts. */
  subject: string;
  /** Only a person can end the wait, so it is worth showing at once. */
  needsPerson?: boolean;
}

const watched = new AsyncLocalStorage<Map<OutsideWait, number>>();

/** While `work` runs, `waits` has each of its waits with the time at which that began, oldest first. */
export const watchingWaits = <T>(waits: Map<OutsideWait, number>, work: () => T): T => watched.run(waits, work);

export function waitingFor<T>(wait: OutsideWait, answer: Promise<T>): Promise<T> {
  const waits = watched.getStore();
  if (!waits) return answer;
  const own = Object.create(wait);
  waits.set(own, Date.now());
  return answer.finally(() => waits.delete(own));
}
