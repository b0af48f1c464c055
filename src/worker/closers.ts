import type { Logger } from '@temporalio/common';

/** What a worker has opened, to be closed in the reverse order. One that fails does not keep the others open. */
export class Closers {
  readonly #closers: (() => unknown)[] = [];

  constructor(readonly logger: Logger) {}

  add(close: () => unknown): void {
    this.#closers.push(close);
  }

  async closeAll(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) {
      try {
        await close();
      } catch (error) {
        this.logger.warn('a part of the worker did not close', { error });
      }
    }
  }
}
