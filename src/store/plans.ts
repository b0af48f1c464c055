import { LRUCache } from 'lru-cache';
import type { StoredPlan } from '../model/run/index.js';
import type { Store } from './store.js';
import type { Db } from './tables.js';

const CACHED_NODES = 400_000;

/** Committed plans never change, so each worker keeps those that it is working on. */
export class Plans {
  readonly #cache = new LRUCache<string, StoredPlan>({
    maxSize: CACHED_NODES,
    // Capped, so that even the largest plan is kept.
    sizeCalculation: ({ applies, orphans }) => Math.min(CACHED_NODES, 100 + applies.length + orphans.length),
    fetchMethod: (hash) => this.store.blobs.get<StoredPlan>(this.store.db, hash),
    ignoreFetchAbort: true,
  });

  constructor(readonly store: Store) {}

  /** Not for use in a transaction. */
  get(hash: string): Promise<StoredPlan> {
    return this.#cache.forceFetch(hash);
  }

  async put(tx: Db, plan: StoredPlan): Promise<string> {
    const hash = await this.store.blobs.put(tx, JSON.stringify(plan));
    this.#cache.set(hash, plan);
    return hash;
  }

  forget(hash: string): void {
    this.#cache.delete(hash);
  }
}
