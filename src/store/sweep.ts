import { hasEnded, type StoredPlan } from '../model/run/index.js';
import { changesInLog, newestEvent } from './replay.js';
import type { Store } from './store.js';
import { chunks, type Db } from './tables.js';

const BLOBS_A_TRANSACTION = 1000;
/** Far more than the clocks of two workers may differ by. */
const CLOCK_MARGIN_MS = 60_000;

/** A moment at which no transaction was writing: what is written later has a higher number and a later time. */
interface Mark {
  seq: number;
  at: number;
}

async function markOf(tx: Db): Promise<Mark> {
  return { seq: await newestEvent(tx), at: Date.now() - CLOCK_MARGIN_MS };
}

/**
 * The candidates for deletion. A blob is needed if the log names it, which covers the inventory and what a step in flight
 * may put back, or if a run has it as its input, chart or report, or if an open run would need it to go on or to roll back. A
 * piece is needed for as long as a blob or piece that names it stays.
 */
class Unneeded {
  readonly #readPlans = new Set<string>();
  /** The pieces that each candidate names. */
  readonly #inner = new Map<string, string>();
  /** How far the blobs and the log have been read. */
  #read: Mark = { seq: 0, at: 0 };

  constructor(
    readonly store: Store,
    readonly hashes: Set<string>,
    readonly before: number,
  ) {}

  /** Removes the blobs that have become needed since the last call. The next call goes on from `mark`. */
  async update(db: Db, mark: Mark): Promise<void> {
    const written = db.selectFrom('blobs').where('pieces', 'is not', null).where('touched_at', '>=', this.#read.at);
    const withPieces = await written.select(['hash', 'pieces', 'touched_at']).execute();
    for (const { hash, pieces } of withPieces) if (this.hashes.has(hash)) this.#inner.set(hash, pieces as string);
    // A row that is no candidate, or that has been written again since it became one, keeps its pieces.
    for (const { hash, pieces, touched_at } of withPieces) {
      if (touched_at >= this.before || !this.hashes.has(hash)) this.#keep([hash, ...(pieces as string).split(',')]);
    }
    for await (const { change } of changesInLog(db, { after: this.#read.seq })) this.#keepNamedIn(change);
    const runs = await db.selectFrom('runs').select(['state', 'input', 'report', 'plan', 'revision']).execute();
    for (const { state, input, report, plan, revision } of runs) {
      this.#keep([input, report]);
      this.#keepNamedIn(JSON.parse(revision ?? '{}'));
      if (plan && !hasEnded(state) && !this.#readPlans.has(plan)) await this.#keepPlan(db, plan);
    }
    this.#read = mark;
  }

  async #keepPlan(db: Db, hash: string): Promise<void> {
    const plan = await this.store.blobs.get<StoredPlan>(db, hash);
    this.#keepNamedIn([hash, plan, await this.store.blobs.get(db, plan.background)]);
    this.#readPlans.add(hash);
  }

  /** Keeps every hash in the value, whatever its field, so that a new field cannot lose its blob. */
  #keepNamedIn(value: unknown): void {
    this.#keep(JSON.stringify(value).match(/(?<=")[\da-f]{32}(?=")/g) ?? []);
  }

  #keep(hashes: (string | null)[]): void {
    for (const hash of hashes)
      if (hash && this.hashes.delete(hash)) this.#keep(this.#inner.get(hash)?.split(',') ?? []);
  }
}

/** Deletes the blobs and pieces that were last written before `before` and that nothing needs. */
export async function sweepBlobs(store: Store, before: number, signal?: AbortSignal): Promise<number> {
  const old = await store.db.selectFrom('blobs').select('hash').where('touched_at', '<', before).execute();
  if (old.length === 0) return 0;
  const unneeded = new Unneeded(store, new Set(old.map(({ hash }) => hash)), before);
  // The long read takes no lock. Each transaction then only catches up with what runs have done since.
  await unneeded.update(store.db, await store.write(markOf));
  let deleted = 0;
  for (const chunk of chunks([...unneeded.hashes], BLOBS_A_TRANSACTION)) {
    signal?.throwIfAborted();
    deleted += await store.write(async (tx) => {
      await unneeded.update(tx, await markOf(tx));
      const hashes = chunk.filter((hash) => unneeded.hashes.has(hash));
      if (hashes.length === 0) return 0;
      const query = tx.deleteFrom('blobs').where('hash', 'in', hashes).where('touched_at', '<', before);
      return Number((await query.executeTakeFirstOrThrow()).numDeletedRows);
    });
  }
  return deleted;
}
