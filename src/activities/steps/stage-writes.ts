import type { Db, Store } from '../../store/index.js';

/** A transaction of a stage. `keys` are those of its `WriteScope`. */
export interface StageWrite<T> {
  keys: string[];
  work(tx: Db): Promise<T>;
}

/** A stage's last transaction. `close` is called once it has been committed, or has failed. */
export type LastWrite = StageWrite<void> & { close(): Promise<void> };

/**
 * The first and last transactions of stages that follow each other. One stage's last can share a commit with the next one's
 * first, which halves the commits between waves. For a store that is far away, each of them is a round trip.
 */
export class StageWrites {
  #putOff: LastWrite | undefined;

  constructor(
    private readonly store: Store,
    private readonly installation: string,
  ) {}

  /** The caller has to call `begin` or `flush` next, with no wait before it. */
  putOff(last: LastWrite): void {
    this.#putOff = last;
  }

  async begin<T>(first: StageWrite<T>): Promise<T> {
    const last = this.#takePutOff();
    if (!last) return this.#commit(first);
    let hasFailedToBegin = false;
    const work = async (tx: Db): Promise<T> => {
      await last.work(tx);
      return first.work(tx).catch((error: unknown) => {
        hasFailedToBegin = true;
        throw error;
      });
    };
    try {
      return await this.#commit({ keys: [...last.keys, ...first.keys], work });
    } catch (error) {
      // Otherwise the finished steps would run again each time, as when the next stage is for another worker.
      if (hasFailedToBegin) await this.#commit(last);
      throw error;
    } finally {
      await last.close();
    }
  }

  end(last: LastWrite): Promise<void> {
    return this.#commit(last).finally(last.close);
  }

  async flush(): Promise<void> {
    const last = this.#takePutOff();
    if (last) await this.end(last);
  }

  #takePutOff(): LastWrite | undefined {
    const last = this.#putOff;
    this.#putOff = undefined;
    return last;
  }

  #commit<T>({ keys, work }: StageWrite<T>): Promise<T> {
    return this.store.writeIn({ installation: this.installation, keys }, work);
  }
}
