import type { StoredPlan } from '../model/run/index.js';
import { hasEnded } from '../model/run/index.js';
import { changesInLog } from './replay.js';
import type { Store } from './store.js';
import { chunks, type Db } from './tables.js';

const BLOBS_A_TRANSACTION = 1000;

/**
 * The candidates for deletion. A blob is needed if the log names it, which covers the inventory and what a step in flight
 * may put back, or if an open run would need it to go on or to roll back.
 */
class Unneeded {
  readonly #readPlans = new Set<string>();
  #readUpTo = 0;

  constructor(
    readonly store: Store,
    readonly hashes: Set<string>,
  ) {}

  /** Removes the blobs that have become needed since the last call. */
  async update(db: Db): Promise<void> {
    for await (const { seq, change } of changesInLog(db, { after: this.#readUpTo })) {
      this.#keepNamedIn(change);
      this.#readUpTo = seq;
    }
    const runs = await db.selectFrom('runs').select(['state', 'input', 'report', 'plan']).execute();
    for (const { state, input, report, plan } of runs) {
      this.#keep(input, report);
      if (plan && !hasEnded(state) && !this.#readPlans.has(plan)) await this.#keepPlan(db, plan);
    }
  }

  async #keepPlan(db: Db, hash: string): Promise<void> {
    const plan = await this.store.blobs.get<StoredPlan>(db, hash);
    this.#keepNamedIn([hash, plan, await this.store.blobs.get(db, plan.background)]);
    this.#readPlans.add(hash);
  }

  /** Keeps every hash in the value, whatever its field, so that a new field cannot lose its blob. */
  #keepNamedIn(value: unknown): void {
    for (const [hash] of JSON.stringify(value).matchAll(/(?<=")[\da-f]{32}(?=")/g)) this.hashes.delete(hash);
  }

  #keep(...hashes: (string | null | undefined)[]): void {
    for (const hash of hashes) if (hash) this.hashes.delete(hash);
  }
}

/** Deletes the blobs that were last written before `before` and that nothing needs. */
export async function sweepBlobs(store: Store, before: number, signal?: AbortSignal): Promise<number> {
  const old = await store.db.selectFrom('blobs').select('hash').where('touched_at', '<', before).execute();
  if (old.length === 0) return 0;
  const unneeded = new Unneeded(store, new Set(old.map(({ hash }) => hash)));
  // The long read takes no lock. Each transaction then only catches up with what runs have done since.
  await unneeded.update(store.db);
  let deleted = 0;
  for (const chunk of chunks([...unneeded.hashes], BLOBS_A_TRANSACTION)) {
    signal?.throwIfAborted();
    deleted += await store.write(async (tx) => {
      await unneeded.update(tx);
      const hashes = chunk.filter((hash) => unneeded.hashes.has(hash));
      if (hashes.length === 0) return 0;
      const query = tx.deleteFrom('blobs').where('hash', 'in', hashes).where('touched_at', '<', before);
      return Number((await query.executeTakeFirstOrThrow()).numDeletedRows);
    });
  }
  return deleted;
}
