import type { Logger } from '@temporalio/common';

export interface ChoreOptions {
  /** For the log, as in "pruning the store". */
  name: string;
  firstAfterMs: number;
  everyMs: number;
  logger: Logger;
  work(signal: AbortSignal): Promise<void>;
}

/** Background work that repeats, and never overlaps itself. Of several failures in a row, only the first is logged. */
export class Chore {
  readonly #stopping = new AbortController();
  #timer: NodeJS.Timeout;
  #running: Promise<void> | undefined;
  #isWanted = false;
  #isFailing = false;

  constructor(readonly options: ChoreOptions) {
    this.#timer = setTimeout(() => this.runSoon(), options.firstAfterMs);
  }

  runSoon(): void {
    if (this.#stopping.signal.aborted) return;
    clearTimeout(this.#timer);
    this.#isWanted = this.#running !== undefined;
    this.#running ??= this.#run().finally(() => {
      this.#running = undefined;
      if (this.#stopping.signal.aborted) return;
      this.#timer = setTimeout(() => this.runSoon(), this.#isWanted ? 0 : this.options.everyMs);
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#timer);
    await this.#running;
  }

  async #run(): Promise<void> {
    const { name, logger, work } = this.options;
    try {
      await work(this.#stopping.signal);
      if (this.#isFailing) logger.info(`${name} works again`);
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing && !this.#stopping.signal.aborted) logger.warn(`${name} failed, and is retried`, { error });
      this.#isFailing = true;
    }
  }
}
