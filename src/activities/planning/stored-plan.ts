import { LRUCache } from 'lru-cache';
import type { Edge } from '../../model/edge.js';
import type { InstallationState } from '../../model/events.js';
import type { Item, ItemRecord } from '../../model/item.js';
import type { Options } from '../../model/options.js';
import type { ApplyAction } from '../../model/plan/applies.js';
import type { RunReport } from '../../model/report.js';
import type { Phase, StepNode } from '../../model/steps.js';
import type { PassKind } from '../contract.js';
import type { Store } from '../store/store.js';
import type { Db } from '../store/tables.js';
import type { Arrival } from './survey.js';

export interface ApplyStep {
  item: Item;
  action: ApplyAction;
  arrival?: Arrival;
}

/** A committed plan: what the steps of one pass need. A workflow carries only its hash. */
export interface StoredPlan {
  kind: PassKind;
  generation: number;
  options: Pick<Options, 'attempts' | 'timeout' | 'noWait' | 'adopt' | 'destroy'>;
  /** Whole, and without the outcomes of this pass. */
  report: RunReport;
  graphs: Record<Phase, StepNode[]>;
  /** By node of the apply graph. */
  applies: (ApplyStep | null)[];
  /** By node of the delete graph: the orphan's key, or nothing. */
  orphans: string[];
  /** The nodes of orphaned groups that nothing holds. */
  looseGroups: number[];
  /** The edges that records are left with once the applies are ready. */
  finalEdges: [key: string, edges: Edge[]][];
  /** The hash of its `Background`. */
  background: string;
}

/** What only a later pass needs, kept apart so that steps do not load it. */
export interface Background {
  state: InstallationState;
  records: ItemRecord[];
  declaredKeys: string[];
  moves: [from: string, to: string][];
}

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
