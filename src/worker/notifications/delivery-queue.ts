import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '@temporalio/common';
import { type Job, Queue, UnrecoverableError, Worker } from 'bullmq';
import { backoffMs, DeliveryError, deliver } from './deliver.js';
import type { Notice } from './notice.js';
import { RECONNECT_MS, type RedisConnection, type RedisServer } from './redis.js';
import type { NotificationSettings, Recipient } from './settings.js';

// Redis remembers a delivered id for this long, so an event that two workers relay is sent only once.
const REMEMBERED_SECONDS = 86_400;
// A delivery that a dead worker had begun is taken up again after about this long.
const LOCK_MS = 10_000;
const CLOSING_MS = 20_000;

export interface QueueEvents {
  onAttempt(outcome: 'delivered' | 'failed'): void;
  onConnected(): void;
}

/** One target's BullMQ queue and its worker. A target that is slow or down holds up no other. */
export class DeliveryQueue {
  readonly #producer: RedisConnection;
  readonly #consumer: RedisConnection;
  readonly #queue: Queue<Notice>;
  readonly #worker: Worker<Notice>;

  constructor(
    readonly target: Recipient,
    redis: RedisServer,
    { attempts }: NotificationSettings,
    storeId: string,
    readonly logger: Logger,
    readonly events: QueueEvents,
  ) {
    const name = `coppice-${storeId}-${target.name}`;
    const { prefix } = redis;
    this.#producer = redis.producer();
    // Without the two `skip` options, an add would wait while Redis is away, or keep failing once it is back.
    this.#queue = new Queue(name, {
      connection: this.#producer,
      prefix,
      skipWaitingForReady: true,
      skipVersionCheck: true,
      defaultJobOptions: { attempts, backoff: { type: 'custom' }, removeOnComplete: { age: REMEMBERED_SECONDS } },
    });
    this.#consumer = redis.consumer();
    // One at a time, so that notices arrive in order for as long as none fails.
    this.#worker = new Worker(name, (job) => this.#attempt(job), {
      connection: this.#consumer,
      prefix,
      lockDuration: LOCK_MS,
      stalledInterval: LOCK_MS / 2,
      maxStalledCount: attempts,
      runRetryDelay: RECONNECT_MS,
      settings: { backoffStrategy: (failures, _type, error) => backoffMs(failures, error) },
    });
    this.#logOutages();
  }

  get isConnected(): boolean {
    return this.#producer.status === 'ready';
  }

  async add(notices: Notice[]): Promise<void> {
    if (notices.length === 0) return;
    await this.#queue.addBulk(notices.map((data) => ({ name: data.type, data, opts: { jobId: data.id } })));
  }

  /** The jobs that have used up their attempts. */
  failed(limit: number): Promise<Job<Notice>[]> {
    return this.#queue.getFailed(0, limit - 1);
  }

  size(): Promise<number> {
    return this.#queue.getJobCountByTypes('waiting', 'active', 'delayed');
  }

  /** Whether a delivery is in flight, is due before the given time, or has failed and is not recorded in the store yet. */
  async hasWorkBefore(time: number): Promise<boolean> {
    if ((await this.#queue.getJobCountByTypes('waiting', 'active', 'failed')) > 0) return true;
    const [next] = await this.#queue.getDelayed(0, 0);
    return next !== undefined && (next.processedOn ?? next.timestamp) + next.delay <= time;
  }

  /** Lets a delivery in flight finish. Without Redis its end could not be recorded, and it is sent again later. */
  async close(): Promise<void> {
    const patience = sleep(this.isConnected ? CLOSING_MS : RECONNECT_MS, undefined, { ref: false });
    await Promise.race([Promise.allSettled([this.#worker.close(!this.isConnected), this.#queue.close()]), patience]);
    this.#producer.disconnect();
    this.#consumer.disconnect();
  }

  async #attempt({ data, attemptsMade }: Job<Notice>): Promise<void> {
    try {
      await deliver(this.target, data);
      this.events.onAttempt('delivered');
    } catch (error) {
      this.events.onAttempt('failed');
      const { id, type } = data;
      this.logger.warn('a delivery failed', { target: this.target.name, id, type, attempt: attemptsMade + 1, error });
      throw error instanceof DeliveryError && error.isFinal ? new UnrecoverableError(error.message) : error;
    }
  }

  #logOutages(): void {
    const fields = { target: this.target.name };
    let isAway = false;
    this.#producer.on('error', (error) => {
      if (!isAway) this.logger.warn('Redis cannot be reached; notifications wait in the store', { ...fields, error });
      isAway = true;
    });
    this.#producer.on('ready', () => {
      if (isAway) this.logger.info('Redis is back', fields);
      isAway = false;
      this.events.onConnected();
    });
    // While Redis is down, these errors repeat twice a second. Without a listener they would end the process.
    const note = (error: Error): void => this.logger.debug('an error of the notification queue', { ...fields, error });
    this.#consumer.on('error', note);
    this.#queue.on('error', note);
    this.#worker.on('error', note);
  }
}
