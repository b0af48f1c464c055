import type { ActivityNews } from '../model/run/index.js';

type Retry = NonNullable<ActivityNews['retry']>;

// The state is the module's because every caller of an activity needs it. Each workflow has its own copy of a module.
let calls = 0;
const unfinished = new Map<number, Retry | undefined>();
let onChange = (): void => {};

/** Gives `start` a number for this call of an activity, by which the activity can report the errors that it retries. */
export function numbered<T>(start: (call: number) => Promise<T>): Promise<T> {
  const call = ++calls;
  unfinished.set(call, undefined);
  const result = start(call);
  const forget = (): void => {
    const hadError = unfinished.get(call) !== undefined;
    unfinished.delete(call);
    if (hadError) onChange();
  };
  // The caller gets `result` itself: a derived promise would settle later, and could change the order of commands.
  result.then(forget, forget);
  return result;
}

export function noteRetry(retry: Retry): void {
  if (unfinished.has(retry.call)) unfinished.set(retry.call, retry.error === undefined ? undefined : retry);
}

/** What delays the oldest activity that is being retried or is waiting, or undefined if none is. */
export const oldestDelay = (): Retry | undefined => [...unfinished.values()].find(Boolean);

export function onRetryEnded(listener: () => void): void {
  onChange = listener;
}
