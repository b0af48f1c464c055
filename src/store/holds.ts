import { randomUUID } from 'node:crypto';
import type { RunRef } from '../model/run/index.js';
import type { Store } from './store.js';
import type { Db } from './tables.js';

const HOLD_MS = 8000;
const RENEW_EVERY_MS = 2000;
// A worker stops this long before its recorded deadline, which is the room that workers' clocks have to differ.
const MARGIN_MS = 2000;

/** How long a dead worker's things can stay out of reach. */
export const LAPSE_MS = HOLD_MS + MARGIN_MS;

/**
 * An attempt's sole right to act on some things. It is short and renewed, so that after a crash the next
 * attempt waits for seconds and not for the step's whole timeout.
 */
export class Hold {
  readonly id = randomUUID();
  readonly listeners = new Set<(until: number) => void>();
  readonly #lost = new AbortController();
  #lapse: NodeJS.Timeout | undefined;
  until = 0;

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Asks the clock, since a process that wakes from a freeze runs its earlier timers before the one for the lapse. */
  isLost(): boolean {
    if (Date.now() >= this.until) this.end();
    return this.lost.aborted;
  }

  extend(until: number): void {
    if (this.lost.aborted) return;
    this.until = until;
    clearTimeout(this.#lapse);
    this.#lapse = setTimeout(() => this.end(), until - Date.now()).unref();
    for (const listener of this.listeners) listener(until);
  }

  end(): void {
    clearTimeout(this.#lapse);
    this.#lost.abort(new Error('the worker lost its hold on the item'));
  }
}

/** The holds of one worker, all renewed in one transaction. */
export class Holds {
  readonly #live = new Set<Hold>();
  readonly #timer = setInterval(() => this.#renew(), RENEW_EVERY_MS).unref();
  #renewing = false;

  constructor(readonly store: Store) {}

  async busyKeys(db: Db): Promise<Set<string>> {
    const rows = await db.selectFrom('attempts').select('keys').where('deadline', '>', Date.now()).execute();
    return new Set(rows.flatMap(({ keys }): string[] => JSON.parse(keys)));
  }

  /** None of the keys may be busy. */
  async take(tx: Db, hold: Hold, { installation, ticket }: RunRef, keys: string[]): Promise<void> {
    const until = Date.now() + HOLD_MS;
    await tx
      .insertInto('attempts')
      .values({ id: hold.id, installation, ticket, keys: JSON.stringify(keys), deadline: until + MARGIN_MS })
      .execute();
    hold.extend(until);
    this.#live.add(hold);
  }

  /** Whether the hold was still in force. Where it was not, another attempt may have acted since. */
  async release(tx: Db, hold: Hold): Promise<boolean> {
    const inForce = await this.inForce(tx, hold);
    await tx
      .deleteFrom('attempts')
      .where(({ eb, or }) => or([eb('id', '=', hold.id), eb('deadline', '<=', Date.now())]))
      .execute();
    return inForce;
  }

  async inForce(tx: Db, hold: Hold): Promise<boolean> {
    const row = await tx.selectFrom('attempts').select('deadline').where('id', '=', hold.id).executeTakeFirst();
    return row !== undefined && row.deadline > Date.now();
  }

  stopRenewing(hold: Hold): void {
    this.#live.delete(hold);
    hold.end();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    const holds = [...this.#live].filter((hold) => !hold.lost.aborted);
    if (holds.length === 0 || this.#renewing) return;
    this.#renewing = true;
    try {
      const { until, renewed } = await this.store.writeFirst(async (tx) => {
        const until = Date.now() + HOLD_MS;
        return { until, renewed: await extendAttempts(tx, holds, until + MARGIN_MS) };
      });
      for (const hold of holds) {
        if (renewed.has(hold.id)) hold.extend(until);
        else hold.end();
      }
    } catch {
      // The next round tries again. If the store stays away, the holds lapse and their steps stop.
    } finally {
      this.#renewing = false;
    }
  }
}

/** Passes over attempts that have expired, and those whose run has lost its lease. */
async function extendAttempts(tx: Db, holds: Hold[], deadline: number): Promise<Set<string>> {
  const ids = holds.map((hold) => hold.id);
  const rows = await tx
    .updateTable('attempts')
    .set({ deadline })
    .where('id', 'in', ids)
    .where('deadline', '>', Date.now())
    .where(({ exists, selectFrom }) =>
      exists(
        selectFrom('leases')
          .select('leases.ticket')
          .whereRef('leases.installation', '=', 'attempts.installation')
          .whereRef('leases.ticket', '=', 'attempts.ticket'),
      ),
    )
    .returning('id')
    .execute();
  return new Set(rows.map((row) => row.id));
}
