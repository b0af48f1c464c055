import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Runtime } from '../../activities/index.js';
import { hasEnded, type LogEvent, type RunState } from '../../model/run/index.js';
import { type Db, OPEN_STATES, readStatistics } from '../../store/index.js';
import type { DeliveryQueue } from '../notifications/delivery-queue.js';

const RUN_SECONDS = [1, 5, 15, 60, 300, 1800, 7200, 86_400];
const STEP_SECONDS = [0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120, 600];

/** Counters tell what this worker has done. Gauges are read from the store, so every worker gives the same. */
export class Metrics {
  readonly #own = new Registry();
  readonly #runsEnded = new Counter({
    name: 'coppice_runs_ended_total',
    help: 'Runs that have ended, by their state',
    labelNames: ['state'],
    registers: [this.#own],
  });
  readonly #runs = new Histogram({
    name: 'coppice_run_duration_seconds',
    help: 'The time from the admission of a run to its end',
    labelNames: ['state'],
    buckets: RUN_SECONDS,
    registers: [this.#own],
  });
  readonly #steps = new Histogram({
    name: 'coppice_step_duration_seconds',
    help: 'The time of one attempt on one item',
    labelNames: ['type', 'phase', 'outcome'],
    buckets: STEP_SECONDS,
    registers: [this.#own],
  });
  readonly #deliveries = new Counter({
    name: 'coppice_delivery_attempts_total',
    help: 'Attempts to deliver a notification',
    labelNames: ['target', 'outcome'],
    registers: [this.#own],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#own });
  }

  onEvent({ type, details }: LogEvent): void {
    const [subject, state] = type.split('.');
    const isState = subject === 'run' && state !== 'started' && state !== 'planned';
    if (!isState || !hasEnded(state as RunState)) return;
    this.#runsEnded.inc({ state });
    if (typeof details?.seconds === 'number') this.#runs.observe({ state }, details.seconds);
  }

  onStep({ milliseconds, ...labels }: Parameters<NonNullable<Runtime['onAttempt']>>[0]): void {
    this.#steps.observe(labels, milliseconds / 1000);
  }

  onDelivery(target: string, outcome: string): void {
    this.#deliveries.inc({ target, outcome });
  }

  /** Returns the metrics in Prometheus's text format. A gauge that cannot be read is left out, and never given as 0. */
  async text(
    db: Db,
    queues: DeliveryQueue[],
    within: <T>(answer: Promise<T>) => Promise<T | undefined>,
  ): Promise<string> {
    const read = new Registry();
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name: `coppice_${name}`, help, labelNames, registers: [read] });
    const [stored, ...sizes] = await Promise.all([
      within(readStatistics(db)),
      ...queues.map((queue) => within(queue.size())),
    ]);
    gauge('store_up', 'Whether the store answered').set(stored ? 1 : 0);
    if (stored) {
      const runs = gauge('runs', 'Runs that have not ended, by their state', 'state');
      for (const state of OPEN_STATES) runs.set({ state }, stored.runs.get(state) ?? 0);
      gauge('stuck_items', 'Stuck items of runs that have not ended').set(stored.stuck);
      gauge('retired_items', 'Orphans that stay for their data').set(stored.retired);
      gauge('overdue_items', 'Those of them whose grace period has ended').set(stored.overdue);
      gauge('oldest_stuck_run_seconds', 'For how long the oldest stuck run has been stuck').set(stored.stuckMs / 1000);
      gauge('outbox_events', 'Events that have not reached Redis').set(stored.outbox);
      gauge('outbox_lag_seconds', 'The age of the oldest of them').set(stored.lagMs / 1000);
      gauge('failed_deliveries', 'Notifications that were given up').set(stored.failed);
    }
    const queued = gauge('queued_deliveries', 'Notifications in Redis that are yet to be delivered', 'target');
    for (const [index, { target }] of queues.entries()) {
      const size = sizes[index];
      if (size !== undefined) queued.set({ target: target.name }, size);
    }
    return Registry.merge([read, this.#own]).metrics();
  }
}
