import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { RunRef } from '../model/run/index.js';
import type { Store } from './store.js';
import { type AttemptRow, type Db, isPostgres } from './tables.js';

const LOCK_MS = 8000;
const RENEW_EVERY_MS = 2000;
// A worker stops acting this long before the deadline in the store, so workers' clocks may differ by this much.
const MARGIN_MS = 2000;

// Programs are stopped, and a careful provider gives up, within this time before a lock runs out.
const LAPSING_MS = 3000;
// How long the outcome of a step that was stopped then can take to arrive.
const AFTERMATH_MS = 5000;

/** The longest time for which a dead worker's lock keeps other attempts out. */
export const LAPSE_MS = LOCK_MS + MARGIN_MS;

/** Who has a lock, for ending it early if that worker is found dead. */
export type Holder = Pick<AttemptRow, 'worker' | 'task'>;

/**
 * An attempt's sole right to act on some things. It is short and renewed, so that after a crash the next
 * attempt waits for seconds and not for the step's whole timeout.
 */
export class Lock {
  readonly id = randomUUID();
  readonly listeners = new Set<(until: number) => void>();
  readonly #lost = new AbortController();
  #lapse: NodeJS.Timeout | undefined;
  #rescuedAt = 0;
  until = 0;

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Reads the clock, because after a freeze other timers can fire before the one that ends this lock. */
  isLost(): boolean {
    if (Date.now() >= this.until) this.end();
    return this.lost.aborted;
  }

  /** Whether the lock is about to run out, or has only just been renewed at the last moment, after `since`. */
  wasLapsing(since: number): boolean {
    return this.until - Date.now() < LAPSING_MS || this.#rescuedAt >= Math.max(since, Date.now() - AFTERMATH_MS);
  }

  extend(until: number): void {
    // A renewal that ends after the lock has run out may have been too late for another attempt to see it.
    if (this.until > 0 && this.isLost()) return;
    if (this.until > 0 && this.until - Date.now() < LAPSING_MS) this.#rescuedAt = Date.now();
    this.until = until;
    clearTimeout(this.#lapse);
    this.#lapse = setTimeout(() => this.end(), until - Date.now()).unref();
    for (const listener of this.listeners) listener(until);
  }

  end(): void {
    clearTimeout(this.#lapse);
    this.#lost.abort(new Error('the worker lost its lock on the item'));
  }
}

/** The locks of one worker, all renewed in one transaction. */
export class Locks {
  readonly #live = new Set<Lock>();
  readonly #timer = setInterval(() => this.#renew(), RENEW_EVERY_MS).unref();
  #renewing = false;

  constructor(readonly store: Store) {}

  /** Returns those of the keys that an attempt has locked. They must be in the scope of `tx`. */
  async busyKeys(tx: Db, keys: string[]): Promise<Set<string>> {
    const rows = await tx
      .selectFrom('attempts')
      .select(['id', 'keys', 'deadline'])
      .$if(isPostgres(tx), (query) => query.where(sql<boolean>`keys::jsonb ?| ${keys}::text[]`))
      .execute();
    const now = Date.now();
    // An expired lock counts until it is deleted, since a renewal may be about to commit.
    const expired = new Set<string>();
    for (const { id } of rows.filter(({ deadline }) => deadline <= now)) {
      const query = tx.deleteFrom('attempts').where('id', '=', id).where('deadline', '<=', now);
      if ((await query.executeTakeFirstOrThrow()).numDeletedRows > 0) expired.add(id);
    }
    const locked = new Set(rows.flatMap((row): string[] => (expired.has(row.id) ? [] : JSON.parse(row.keys))));
    return new Set(keys.filter((key) => locked.has(key)));
  }

  /** None of the keys may be busy. */
  async take(tx: Db, lock: Lock, { installation, ticket }: RunRef, keys: string[], holder?: Holder): Promise<void> {
    const until = Date.now() + LOCK_MS;
    await tx
      .insertInto('attempts')
      .values({ id: lock.id, installation, ticket, keys: JSON.stringify(keys), deadline: until + MARGIN_MS, ...holder })
      .execute();
    lock.extend(until);
    this.#live.add(lock);
  }

  /** Returns false if the lock had expired, in which case another attempt may have acted on its things. */
  async unlock(tx: Db, lock: Lock): Promise<boolean> {
    const row = await tx.deleteFrom('attempts').where('id', '=', lock.id).returning('deadline').executeTakeFirst();
    return row !== undefined && row.deadline > Date.now();
  }

  async inForce(tx: Db, lock: Lock): Promise<boolean> {
    const row = await tx.selectFrom('attempts').select('deadline').where('id', '=', lock.id).executeTakeFirst();
    return row !== undefined && row.deadline > Date.now();
  }

  stopRenewing(lock: Lock): void {
    this.#live.delete(lock);
    lock.end();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    const locks = [...this.#live].filter((lock) => !lock.lost.aborted);
    if (locks.length === 0 || this.#renewing) return;
    this.#renewing = true;
    // A lock that has only just been taken may not be committed yet, so the next round decides on it.
    const young = new Set(locks.filter(({ until }) => until - Date.now() > LOCK_MS - RENEW_EVERY_MS / 2));
    try {
      const { until, renewed } = await this.store.writeFirst(async (tx) => {
        const until = Date.now() + LOCK_MS;
        return { until, renewed: await extendAttempts(tx, locks, until + MARGIN_MS) };
      });
      for (const lock of locks) {
        if (renewed.has(lock.id)) lock.extend(until);
        else if (!young.has(lock)) lock.end();
      }
    } catch {
      // The next round tries again. If the store stays away, the locks lapse and their steps stop.
    } finally {
      this.#renewing = false;
    }
  }
}

export async function readLockHolders(db: Db): Promise<string[]> {
  const rows = await db.selectFrom('attempts').select('worker').distinct().execute();
  return rows.flatMap(({ worker }) => worker ?? []);
}

/** Has a dead worker's locks expire by `deadline`. Returns the task tokens of the attempts that it has cut short. */
export async function expireLocks(store: Store, worker: string, deadline: number): Promise<string[]> {
  const rows = await store.writeFirst((tx) =>
    tx
      .updateTable('attempts')
      .set({ deadline })
      .where('worker', '=', worker)
      .where('deadline', '>', deadline)
      .returning('task')
      .execute(),
  );
  return rows.flatMap(({ task }) => task ?? []);
}

/** Returns the ids of the renewed locks. One that has expired, or whose run has lost its lease, is not renewed. */
async function extendAttempts(tx: Db, locks: Lock[], deadline: number): Promise<Set<string>> {
  const ids = locks.map((lock) => lock.id);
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
