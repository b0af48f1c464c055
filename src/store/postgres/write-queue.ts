import pLimit, { type LimitFunction } from 'p-limit';
import type { Scope } from '../database.js';
import { turnOf } from './transactions.js';

// The second waits in the database, and so begins as soon as the first has committed.
const AT_ONCE_IN_A_TURN = 2;

/**
 * One worker's writes. Those that exclude each other wait here: in the database, each would tie up a connection, and one
 * busy installation would starve the others.
 */
export class WriteQueue {
  readonly #all: LimitFunction;
  readonly #turns = new Map<string, { limit: LimitFunction; writes: number }>();

  constructor(atOnce: number) {
    this.#all = pLimit(atOnce);
  }

  /** The writes that could begin if there were a connection for them. */
  get waiting(): number {
    return this.#all.pendingCount;
  }

  async add<T>(scope: Scope | undefined, write: () => Promise<T>): Promise<T> {
    const name = scope ? turnOf(scope) : 'everybody';
    if (name === undefined) return this.#all(write);
    const turn = this.#turns.get(name) ?? { limit: pLimit(AT_ONCE_IN_A_TURN), writes: 0 };
    this.#turns.set(name, turn);
    turn.writes++;
    try {
      return await turn.limit(() => this.#all(write));
    } finally {
      if (--turn.writes === 0) this.#turns.delete(name);
    }
  }
}
