import pLimit, { type LimitFunction } from 'p-limit';
import type { WriteScope } from '../database.js';
import { laneOf } from './transactions.js';

// The second waits in the database, and so begins as soon as the first has committed.
const AT_ONCE_IN_A_LANE = 2;

/**
 * One worker's writes. Those that exclude each other wait here: in the database, each would tie up a connection, and one
 * busy installation would starve the others.
 */
export class WriteQueue {
  readonly #all: LimitFunction;
  readonly #lanes = new Map<string, { limit: LimitFunction; writes: number }>();

  constructor(atOnce: number) {
    this.#all = pLimit(atOnce);
  }

  /** The writes that could begin if there were a connection for them. */
  get waiting(): number {
    return this.#all.pendingCount;
  }

  async add<T>(scope: WriteScope | undefined, write: () => Promise<T>): Promise<T> {
    const name = scope ? laneOf(scope) : 'everybody';
    if (name === undefined) return this.#all(write);
    const lane = this.#lanes.get(name) ?? { limit: pLimit(AT_ONCE_IN_A_LANE), writes: 0 };
    this.#lanes.set(name, lane);
    lane.writes++;
    try {
      return await lane.limit(() => this.#all(write));
    } finally {
      if (--lane.writes === 0) this.#lanes.delete(name);
    }
  }
}
