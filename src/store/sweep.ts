import type { Background, InventoryChange, StoredPlan } from '../model/run/index.js';
import { hasEnded } from '../model/run/index.js';
import { changesInLog } from './replay.js';
import type { Store } from './store.js';
import { chunks, type Db } from './tables.js';

const BLOBS_A_TRANSACTION = 1000;

/**
 * The blobs that nothing is known to need. The log names all that the inventory does, and also what a step in flight
 * may still put back. Runs add what they would need to go on or to roll back.
 */
class Unneeded {
  readonly #readPlans = new Set<string>();
  #readUpTo = 0;

  constructor(
    readonly store: Store,
    readonly hashes: Set<string>,
  ) {}

  /** Strikes out what has come to be needed since the last call. */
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
    const { applies, background } = await this.store.blobs.get<StoredPlan>(db, hash);
    const { state, records } = await this.store.blobs.get<Background>(db, background);
    this.#keep(hash, background);
    for (const step of applies) this.#keep(step?.item.spec);
    this.#keepNamedIn({ state, put: records });
    this.#readPlans.add(hash);
  }

  #keepNamedIn({ put = [], state }: InventoryChange): void {
    for (const { spec, values, output, latest } of put) this.#keep(spec, values, output, latest?.spec, latest?.values);
    this.#keep(state?.oldOrders);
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
