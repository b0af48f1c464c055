import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { type ActivityNews, NEWS_SIGNAL } from '../model/run/index.js';
import { openRuns, type Store } from '../store/index.js';

const FIRST_CHECK_PAUSE_MS = 2000;
const LONGEST_CHECK_PAUSE_MS = 300_000;
const QUICK_CHECKS = 5;
// Each watch keeps a connection open.
const MOST_WATCHES = 200;
// Stuck things often disappear together, so a watch waits this long before it wakes the run for one check of them all.
const GATHER_MS = 300;

/** The pause after this many checks that found everything still stuck. It reaches its limit after about 20 minutes. */
export const checkPauseMs = (checks: number): number =>
  Math.round(Math.min(LONGEST_CHECK_PAUSE_MS, FIRST_CHECK_PAUSE_MS * 1.3 ** Math.max(0, checks - QUICK_CHECKS)));

/**
 * One worker's watches on stuck things. They run between a run's checks, outside Temporal, where waiting costs nothing.
 * A watch only wakes the run, and the run's own check decides. So a lost watch delays a run by one pause at most.
 */
export class Watches {
  readonly #watches = new Map<string, { stop: AbortController; expiry: NodeJS.Timeout }>();
  readonly #waking = new Set<string>();

  /** Starts `watch`, or keeps it going until after the next check. `watch` resolves to true if the thing has changed. */
  keep(client: Client, workflowId: string, key: string, watch: (signal: AbortSignal) => Promise<boolean>): void {
    const id = JSON.stringify([workflowId, key]);
    const running = this.#watches.get(id);
    if (running) return void running.expiry.refresh();
    if (this.#watches.size >= MOST_WATCHES) return;
    const stop = new AbortController();
    const expiry = setTimeout(() => stop.abort(), LONGEST_CHECK_PAUSE_MS * 1.2).unref();
    this.#watches.set(id, { stop, expiry });
    void watch(stop.signal)
      .catch(() => false)
      .then((hasChanged) => {
        clearTimeout(expiry);
        this.#watches.delete(id);
        return hasChanged && !stop.signal.aborted ? this.#wake(client, workflowId) : undefined;
      });
  }

  /** For a worker that starts. The stuck runs check at once, which replaces the watches that ended with a worker. */
  async wakeStuckRuns(client: Client, store: Store): Promise<void> {
    const stuck = (await openRuns(store.db)).filter(({ state }) => state === 'stuck');
    await Promise.all(stuck.map((row) => this.#wake(client, row.workflow_id)));
  }

  close(): void {
    for (const { stop } of this.#watches.values()) stop.abort();
  }

  async #wake(client: Client, workflowId: string): Promise<void> {
    if (this.#waking.has(workflowId)) return;
    this.#waking.add(workflowId);
    await sleep(GATHER_MS, undefined, { ref: false });
    this.#waking.delete(workflowId);
    const news: ActivityNews = { wake: true };
    await client.workflow
      .getHandle(workflowId)
      .signal(NEWS_SIGNAL, news)
      .catch(() => {});
  }
}
