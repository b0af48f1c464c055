import type { Client } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import type { State } from '@temporalio/worker';
import type { Runtime } from '../activities/index.js';
import { isNotified, type LogEvent } from '../model/run/index.js';
import { type Store, tidy } from '../store/index.js';
import { poll, setting } from '../support/index.js';
import type { Closers } from './closers.js';
import { logEvent } from './logs.js';
import type { Metrics } from './monitor/metrics.js';
import type { Notifier } from './notifications/notifier.js';
import { type NotificationSettings, notificationSettings } from './notifications/settings.js';
import type { WorkerOptions } from './options.js';
import { isPruningDue, retentionMs, startPruning } from './retention.js';

const NOTIFY_PATIENCE_MS = 15_000;
const NOTIFY_POLL_MS = 50;

/** A worker's notifications, metrics and pruning. No run waits for them, and each is loaded only if it is configured. */
export class Services {
  readonly notifications: NotificationSettings | undefined;
  readonly #monitorAddress: string | undefined;
  readonly #retentionMs: number | undefined;
  #metrics: Metrics | undefined;
  #notifier: Notifier | undefined;

  constructor(
    options: WorkerOptions,
    readonly logger: Logger,
  ) {
    this.notifications = notificationSettings(options);
    this.#monitorAddress = options.monitorAddress ?? setting('COPPICE_MONITOR_ADDRESS');
    this.#retentionMs = retentionMs(options.retention);
  }

  async start(store: Store, client: Client, workerState: () => State, closers: Closers): Promise<void> {
    const { logger, notifications: settings } = this;
    if (settings) {
      const { Notifier } = await import('./notifications/notifier.js');
      const onAttempt = (target: string, outcome: string): void => this.#metrics?.onDelivery(target, outcome);
      this.#notifier = new Notifier({ store, settings, logger, onAttempt, namespace: client.options.namespace });
      closers.add(() => this.#notifier?.close());
    }
    if (this.#monitorAddress) {
      const { Metrics } = await import('./monitor/metrics.js');
      const { startMonitor } = await import('./monitor/server.js');
      this.#metrics = new Metrics();
      const monitored = {
        workerState,
        client,
        db: store.db,
        queues: this.#notifier?.queues ?? [],
        metrics: this.#metrics,
      };
      const server = await startMonitor(this.#monitorAddress, monitored);
      closers.add(() => server.close().closeAllConnections());
    }
    // A store in a cluster is pruned at the end of a turn.
    if (this.#retentionMs !== undefined && store.kind !== 'cluster') {
      const pruning = startPruning(store, this.#retentionMs, logger);
      closers.add(() => pruning.stop());
    }
  }

  readonly onEvent = (event: LogEvent): void => {
    logEvent(this.logger, event);
    this.#metrics?.onEvent(event);
    if (isNotified(event.type)) this.#notifier?.wake();
  };

  readonly onAttempt: Runtime['onAttempt'] = (attempt) => this.#metrics?.onStep(attempt);

  async finishNotifying(): Promise<void> {
    await poll(async () => !(await this.isBusy()), { everyMs: NOTIFY_POLL_MS, patienceMs: NOTIFY_PATIENCE_MS });
  }

  async tidy(store: Store, hasGrown: boolean): Promise<void> {
    const keptMs = this.#retentionMs;
    if (!hasGrown && (keptMs === undefined || !(await isPruningDue(store, keptMs)))) return;
    await tidy(store, keptMs === undefined ? 0 : Date.now() - keptMs);
  }

  async isBusy(): Promise<boolean> {
    return (await this.#notifier?.isBusy()) ?? false;
  }
}
