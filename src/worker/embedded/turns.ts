import pLimit from 'p-limit';
import type { ClusterDatabase } from '../../store/index.js';
import type { StackUse } from '../../support/stack/index.js';
import type { StackWorker } from '../create-worker.js';
import type { Guest } from './clients.js';

const CHECK_EVERY_MS = 1000;
/** After a command has gone without a goodbye, a workflow that it started may take this long to show. */
const SETTLE_MS = 3000;

/** Keeps the turn in the cluster's store for as long as a command or a run of this stack may write. */
export class Turns {
  readonly #inOrder = pLimit(1);
  readonly #changers = new Set<Guest>();
  readonly #timer = setInterval(() => this.#endIfIdle().catch(console.error), CHECK_EVERY_MS);
  readonly #closing = new AbortController();
  #leftAt = 0;

  constructor(
    private readonly cluster: ClusterDatabase,
    private readonly worker: () => Promise<StackWorker>,
  ) {}

  /** Waits until the store is ready for this use. Returns what to do when the command says goodbye. */
  async enter(use: StackUse | undefined, guest: Guest): Promise<() => Promise<void>> {
    try {
      if (use === 'look') await this.cluster.refresh();
      if (use === 'change') await this.#take(guest);
      await (await this.worker()).checkStore();
    } catch (error) {
      // The turn is given back at once: the command ends with this error, and its runner may vanish with it.
      this.#changers.delete(guest);
      if (!this.#isWanted() && use === 'change') await this.#inOrder(() => this.#isWanted() || this.cluster.endTurn());
      // If the worker could not start, that is the cause.
      await this.worker();
      throw error;
    }
    return async () => {
      if (this.#changers.delete(guest)) await this.#endAfterGoodbye();
    };
  }

  /** Takes the turn, and keeps it until `close`. */
  async keep(onNotice: Guest['onNotice'] = () => {}): Promise<void> {
    await this.enter('change', { onNotice, signal: new AbortController().signal });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closing.abort();
    await this.#inOrder(() => this.cluster.endTurn());
  }

  async #take(guest: Guest): Promise<void> {
    const signal = AbortSignal.any([guest.signal, this.#closing.signal]);
    signal.throwIfAborted();
    this.#changers.add(guest);
    guest.signal.addEventListener('abort', () => {
      if (this.#changers.delete(guest)) this.#leftAt = Date.now();
    });
    await this.#inOrder(() => this.cluster.takeTurn({ ...guest, signal }));
  }

  /** The runner may vanish as soon as the command exits, so the command waits for the notifications and for the Lease. */
  async #endAfterGoodbye(): Promise<void> {
    const worker = await this.worker();
    if (await worker.hasRunAtWork()) return;
    await worker.finishNotifying();
    await this.#end(worker);
  }

  async #endIfIdle(): Promise<void> {
    if (this.#isWanted() || this.cluster.access() !== 'exclusive' || this.#inOrder.activeCount > 0) return;
    const worker = await this.worker();
    if (!(await worker.isBusy()) && !(await worker.hasRunAtWork())) await this.#end(worker);
  }

  #end(worker: StackWorker): Promise<void> {
    return this.#inOrder(async () => {
      if (this.#isWanted() || this.cluster.access() !== 'exclusive') return;
      // A checkpoint that fails loses nothing, and the next turn tries again.
      await worker.tidyStore(this.cluster.isCheckpointDue).catch(console.error);
      await this.cluster.endTurn();
    });
  }

  #isWanted(): boolean {
    return this.#changers.size > 0 || Date.now() - this.#leftAt < SETTLE_MS;
  }
}
