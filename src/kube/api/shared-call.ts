/**
 * Merges concurrent calls of `load` into one. No caller gets a stale result: one that arrives while `load` is running
 * waits for the next call.
 */
export function sharedCall<T>(load: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (!next) {
      next = running.then(() => {
        next = undefined;
        return load();
      });
      running = next.catch(() => undefined);
    }
    return next;
  };
}

/** The time-out for a request that several steps share. One step's abort signal must not cancel it for the others. */
export const sharedDeadline = (): AbortSignal => AbortSignal.timeout(40_000);

/** Rejects when `signal` aborts, without cancelling `call`, which other steps may share. */
export function abortable<T>(call: Promise<T>, signal: AbortSignal | undefined, what: string): Promise<T> {
  if (!signal) return call;

  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error(`${what}: no answer in time`));
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    call.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
