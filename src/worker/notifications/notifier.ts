import type { Logger } from '@temporalio/common';
import {
  clearOutbox,
  clearResends,
  type Resend,
  readOutbox,
  readResends,
  recordFailed,
  type Store,
} from '../../store/index.js';
import { Chore } from '../chore.js';
import { DeliveryQueue, type QueueEvents } from './delivery-queue.js';
import { noticeOf, type Sender } from './notice.js';
import { findRedis } from './redis.js';
import type { NotificationSettings } from './settings.js';

const BATCH = 200;
// Polling finds the events of workers that died before relaying them. A worker's own events wake it at once.
const POLL_MS = 1000;
/** A retry that is due within this time keeps an embedded stack up. */
const SOON_MS = 5000;
/** Notifications keep an embedded stack up for at most this long after the last event or delivery. */
const PATIENCE_MS = 20_000;

export interface NotifierOptions {
  store: Store;
  settings: NotificationSettings;
  namespace: string;
  logger: Logger;
  onAttempt(target: string, outcome: 'delivered' | 'failed'): void;
}

/**
 * Relays events from the outbox to the queues, and failed deliveries back to the store. Each hand-over writes to the
 * new place before it clears the old, so a crash or a second relay can repeat a notice and never lose one.
 */
export class Notifier {
  /** Empty until Redis has answered for the first time. */
  readonly queues: DeliveryQueue[] = [];
  readonly #store: Store;
  readonly #origin: Sender;
  readonly #relay: Chore;
  #lastNews = Date.now();
  #failuresCheckedAt = 0;

  constructor(readonly options: NotifierOptions) {
    const { store, settings, namespace, logger } = options;
    this.#store = store;
    this.#origin = { storeId: store.id, namespace, uiUrl: settings.uiUrl };
    if (settings.targets.some(({ name, secrets }) => name === 'webhook' && secrets.length === 0)) {
      logger.warn('webhooks are not signed, since COPPICE_WEBHOOK_SECRET is not set');
    }
    const work = (signal: AbortSignal): Promise<void> => this.#relayAll(signal);
    this.#relay = new Chore({ name: 'relaying notifications', firstAfterMs: 0, everyMs: POLL_MS, logger, work });
  }

  /** Call it when there is a new event in the outbox. */
  wake(): void {
    this.#lastNews = Date.now();
    this.#relay.runSoon();
  }

  async isBusy(): Promise<boolean> {
    if (Date.now() - this.#lastNews > PATIENCE_MS || this.#store.access() === 'read-only') return false;
    if ((await readOutbox(this.#store.db, 1)).length > 0) return true;
    for (const queue of this.queues) {
      if ((await this.#resends(queue)).length > 0) return true;
      if (queue.isConnected && (await queue.hasWorkBefore(Date.now() + SOON_MS).catch(() => false))) return true;
    }
    return false;
  }

  async close(): Promise<void> {
    await this.#relay.stop();
    await Promise.all(this.queues.map((queue) => queue.close()));
  }

  async #openQueues(): Promise<void> {
    const { store, settings, logger, onAttempt } = this.options;
    const redis = await findRedis(settings.redisUrl);
    for (const target of settings.targets) {
      const events: QueueEvents = {
        onConnected: () => this.#relay.runSoon(),
        onAttempt: (outcome) => {
          if (outcome === 'delivered') this.#lastNews = Date.now();
          onAttempt(target.name, outcome);
        },
      };
      this.queues.push(new DeliveryQueue(target, redis, settings, store.id, logger, events));
    }
  }

  async #relayAll(signal: AbortSignal): Promise<void> {
    if (this.queues.length === 0) await this.#openQueues();
    // Without the turn the outbox cannot be cleared, and the job that has the turn sends its events.
    if (this.#store.access() === 'read-only' || !this.queues.every((queue) => queue.isConnected)) return;
    while (!signal.aborted && (await this.#relayBatch()) === BATCH);
    // Every event wakes the relay, and failed deliveries can wait for the next poll.
    if (Date.now() - this.#failuresCheckedAt < POLL_MS / 2) return;
    this.#failuresCheckedAt = Date.now();
    for (const queue of this.queues) {
      await this.#collectFailed(queue);
      await this.#resend(queue);
    }
  }

  async #relayBatch(): Promise<number> {
    const events = await readOutbox(this.#store.db, BATCH);
    if (events.length === 0) return 0;
    for (const queue of this.queues) {
      const wanted = events.filter(({ type }) => queue.target.types.has(type));
      await queue.add(wanted.map((event) => noticeOf(event, this.#origin)));
    }
    await clearOutbox(this.#store, events);
    return events.length;
  }

  async #collectFailed(queue: DeliveryQueue): Promise<void> {
    const jobs = await queue.failed(BATCH);
    if (jobs.length === 0) return;
    const rows = jobs.map(({ data, failedReason, attemptsMade, finishedOn }) => ({
      id: data.id,
      target: queue.target.name,
      notice: JSON.stringify(data),
      reason: failedReason ?? '',
      attempts: attemptsMade,
      failed_at: finishedOn ?? Date.now(),
      resend: 0,
    }));
    await recordFailed(this.#store, rows);
    for (const job of jobs) await job.remove();
  }

  #resends({ target }: DeliveryQueue): Promise<Resend[]> {
    return readResends(this.#store.db, target.name, BATCH);
  }

  async #resend(queue: DeliveryQueue): Promise<void> {
    const rows = await this.#resends(queue);
    if (rows.length === 0) return;
    this.#lastNews = Date.now();
    await queue.add(rows.map(({ notice }) => JSON.parse(notice)));
    await clearResends(this.#store, queue.target.name, rows);
  }
}
