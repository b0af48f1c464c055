/**
 * Lets many callers share calls of `load`, and still gives each an answer from a call that began after it asked.
 * One call runs at a time.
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

/** How long a request that serves several steps may take. It cannot follow the signal of any one of them. */
export const sharedDeadline = (): AbortSignal => AbortSignal.timeout(40_000);

/** Stops waiting for a shared call when the step is over. */
export function abortable<T>(call: Promise<T>, signal: AbortSignal | undefined, what: string): Promise<T> {
  if (!signal) return call;

  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error(`${what}: no answer in time`));
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    call.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
