import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '@temporalio/common';

// Longer than the notification queues take to finish a delivery.
const PATIENCE_MS = 25_000;

/** What a worker has opened, to be closed in the reverse order. One that fails or hangs does not keep the others open. */
export class Closers {
  readonly #closers: (() => unknown)[] = [];

  constructor(readonly logger: Logger) {}

  add(close: () => unknown): void {
    this.#closers.push(close);
  }

  async closeAll(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) {
      const closed = new AbortController();
      const late = sleep(PATIENCE_MS, undefined, { signal: closed.signal }).then(() =>
        Promise.reject(new Error('it took too long')),
      );
      late.catch(() => {});
      try {
        await Promise.race([close(), late]);
      } catch (error) {
        this.logger.warn('a part of the worker did not close', { error });
      } finally {
        closed.abort();
      }
    }
  }
}
