// The state is the module's because every caller of an activity needs it. Each workflow has its own copy of a module.
let calls = 0;
const unfinished = new Map<number, string | undefined>();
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

export function noteRetry(call: number, error: string | undefined): void {
  if (unfinished.has(call)) unfinished.set(call, error);
}

/** The error of the oldest activity that is being retried, or undefined if none is. */
export const retriedError = (): string | undefined => [...unfinished.values()].find((error) => error !== undefined);

export function onRetryEnded(listener: () => void): void {
  onChange = listener;
}
