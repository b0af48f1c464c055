import { LRUCache } from 'lru-cache';
import type { StoredPlan } from '../model/run/index.js';
import type { Store } from './store.js';
import type { Db } from './tables.js';

const CACHED_NODES = 400_000;

/** A worker's cache of committed plans, which never change. */
export class Plans {
  readonly #cache = new LRUCache<string, StoredPlan>({
    maxSize: CACHED_NODES,
    // The size is capped, since the cache would refuse a plan that is larger than itself.
    sizeCalculation: ({ applies, orphans }) => Math.min(CACHED_NODES, 100 + applies.length + orphans.length),
    fetchMethod: (hash) => this.store.blobs.get<StoredPlan>(this.store.db, hash),
    ignoreFetchAbort: true,
  });

  constructor(readonly store: Store) {}

  /** Do not call it inside a transaction: on SQLite it would wait for the connection that the transaction has. */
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
