import { randomUUID } from 'node:crypto';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import {
  confirmRuns,
  createActivities,
  endDeadRuns,
  liveRuns,
  RestoreDetector,
  type Runtime,
  remindOfExpiries,
  takeOverFromDeadWorkers,
  usableTypes,
  Watches,
} from '../activities/index.js';
import { waitsForPerson } from '../model/run/index.js';
import { adaptProviders } from '../providers/contract/index.js';
import { builtInProviders } from '../providers/index.js';
import {
  announceWorker,
  checkKeys,
  type Database,
  Locks,
  Plans,
  requireNotMoved,
  WORKER_SEEN_MS,
  withdrawWorker,
} from '../store/index.js';
import { freePort, setting, taskQueueName, temporalSettings } from '../support/index.js';
import { hasUnadmittedRun, hasWorkingRun } from './busy.js';
import { Chore } from './chore.js';
import { Closers } from './closers.js';
import { defaultGraceMs, startExpiring } from './expiry.js';
import { logTrace, workerLogger } from './logs.js';
import { observedStore } from './observed-store.js';
import { openConfiguredStore } from './open-store.js';
import type { CoppiceWorker, WorkerOptions } from './options.js';
import { passedThrough } from './passed-through.js';
import { Services } from './services.js';
import { durationSetting, SettingError } from './setting-error.js';
import { slotOptions } from './slots.js';

const STATE_POLL_MS = 100;
const CONFIRM_EVERY_MS = 4000;
const DEAD_RUNS_EVERY_MS = 15_000;

/** What the embedded stack needs of its worker to take turns on a store in a cluster. */
export interface StackWorker extends CoppiceWorker {
  /** Throws if another job has moved the store, or sealed it with a key that this worker lacks. */
  checkStore(): Promise<void>;
  /** Whether a run is being admitted, is queued or is working. Unlike `isBusy`, it is false as soon as the last has ended. */
  hasRunAtWork(): Promise<boolean>;
  /** Sends the reminders that are due, and waits a short while for the notifications that can be delivered. */
  finishNotifying(): Promise<void>;
  /** Prunes and compacts the store if it has grown or pruning is due. No run may be at work. */
  tidyStore(hasGrown: boolean): Promise<void>;
}

/** A worker that takes every step of every run on its task queue. It holds no state of its own. */
export function createWorker(options: WorkerOptions = {}): Promise<CoppiceWorker> {
  return createStackWorker(options, undefined, true);
}

/** `isLasting`: a person has started the stack, and not a command that needed one. */
type StackWorkerOptions = WorkerOptions & { isLasting?: boolean };

export async function createStackWorker(
  options: StackWorkerOptions,
  database?: Database,
  hasPeers = false,
): Promise<StackWorker> {
  const isMonitored = options.monitorAddress ?? setting('COPPICE_MONITOR_ADDRESS');
  const closers = new Closers(workerLogger(isMonitored ? await freePort() : undefined));
  try {
    return await assemble(options, closers, database, hasPeers);
  } catch (error) {
    await closers.closeAll();
    throw error;
  }
}

async function assemble(
  options: StackWorkerOptions,
  closers: Closers,
  database: Database | undefined,
  hasPeers: boolean,
): Promise<StackWorker> {
  const { logger } = closers;
  const customTypes = new Set(options.providers?.map(({ type }) => type));
  const providers = adaptProviders([...builtInProviders(options), ...(options.providers ?? [])], (error) =>
    logTrace(logger, error, customTypes.has(error.provider)),
  );
  const announceAfterMs = durationSetting('COPPICE_ANNOUNCE_AFTER', options.announceAfter, '30s');
  const graceMs = defaultGraceMs(options.grace);
  const services = new Services(options, logger);
  const opened = await openConfiguredStore(options, { notifies: services.notifications !== undefined, database });
  if (!database) closers.add(() => opened.db.destroy());
  const { keyring, seals } = opened.blobs;
  const requireSealed = options.requireSealed === true;
  if (requireSealed && keyring.ids.length === 0) {
    throw new SettingError('--require-sealed needs a key. Set COPPICE_ENCRYPTION_KEY for the workers and the clients.');
  }
  if (!seals) logger.warn('specs and their secrets are stored in clear, since COPPICE_ENCRYPTION_KEY is not set');
  const store = observedStore(opened, services.onEvent);
  const stopping = new AbortController();
  const runtime: Runtime = {
    store,
    providers,
    customTypes,
    locks: new Locks(store),
    plans: new Plans(store),
    watches: new Watches(),
    restores: new RestoreDetector(store),
    requireSealed,
    takesPlainChecks: hasPeers,
    announceAfterMs,
    graceMs,
    stopping: stopping.signal,
    onAttempt: services.onAttempt,
  };
  closers.add(() => runtime.locks.close());
  for (const provider of providers.values()) closers.add(() => provider.close?.());
  closers.add(() => runtime.watches.close());

  const settings = temporalSettings(options);
  const { namespace } = settings;
  const taskQueue = options.taskQueue ?? taskQueueName();
  const connection = await NativeConnection.connect({ ...settings.connection, ...(await options.connection) });
  closers.add(() => connection.close());
  const client = new Client({ connection, namespace, dataConverter: options.dataConverter });
  let worker: Worker | undefined;
  // The services start first. If they failed later, the SDK's worker could not be closed without running it.
  await services.start(store, client, () => worker?.getState() ?? 'INITIALIZED', closers);
  if (hasPeers) await keepAnnouncing(runtime, taskQueue, closers);
  // Before any step, since a run in flight must not go on with a restored store. Admission checks again if this fails.
  const restoreCheck = runtime.restores.check(client, taskQueue).catch(() => {});
  // If this fails, the locks lapse by themselves.
  takeOverFromDeadWorkers(runtime, client).catch(() => {});
  const made = await Worker.create({
    connection,
    namespace,
    taskQueue,
    ...(await passedThrough(options)),
    activities: createActivities(runtime),
    ...slotOptions(store),
    // A cancellation reaches an activity only with the answer to a heartbeat.
    maxHeartbeatThrottleInterval: '1 second',
    // How long a dead worker keeps its workflows from the others.
    stickyQueueScheduleToStartTimeout: '3 seconds',
    shutdownGraceTime: '20 seconds',
  });
  worker = made;
  await restoreCheck;
  const work = (): Promise<void> => confirmRuns(runtime, client);
  const confirming = new Chore({ name: 'confirming runs', firstAfterMs: 0, everyMs: CONFIRM_EVERY_MS, logger, work });
  closers.add(() => confirming.stop());
  const every = { firstAfterMs: DEAD_RUNS_EVERY_MS, everyMs: DEAD_RUNS_EVERY_MS, logger };
  const ending = new Chore({ name: 'ending dead runs', ...every, work: () => endDeadRuns(runtime, client) });
  closers.add(() => ending.stop());
  const expiring = startExpiring({
    store,
    client,
    taskQueue,
    logger,
    startsRuns: hasPeers || options.isLasting === true,
  });
  closers.add(() => expiring.stop());

  function shutdown(): void {
    if (!stopping.signal.aborted) logger.info('the worker is stopping');
    stopping.abort();
    if (made.getState() === 'RUNNING') made.shutdown();
  }
  return {
    async run() {
      logger.info('the worker has started', { taskQueue, namespace, store: store.description });
      // If this fails, the stuck runs still check by themselves within minutes.
      runtime.watches.wakeStuckRuns(client, store).catch(() => {});
      // The SDK handles SIGINT and SIGTERM itself, and tells activities only when their grace is over.
      const watch = setInterval(() => {
        if (stopping.signal.aborted || made.getState() !== 'RUNNING') shutdown();
      }, STATE_POLL_MS);
      try {
        await made.run();
      } finally {
        clearInterval(watch);
        await closers.closeAll();
      }
    },
    shutdown,
    // Runs are checked first, since a run that ends between the two checks leaves a notification.
    isBusy: async () => (await hasWorkingRun(client, store, taskQueue)) || services.isBusy(),
    async checkStore() {
      await requireNotMoved(store);
      await checkKeys(store.db, keyring, {}, store.description);
    },
    hasRunAtWork: async () =>
      (await hasUnadmittedRun(client, store)) ||
      (await liveRuns(runtime, client)).some(({ state }) => !waitsForPerson(state)),
    async finishNotifying() {
      // A nightly job may end before the chore has looked. If this fails, the next command tries again.
      await remindOfExpiries(store).catch(() => {});
      await services.finishNotifying();
    },
    tidyStore: (hasGrown) => services.tidy(store, hasGrown),
  };
}

/** Tells the other workers of the task queue which item types this one has, for as long as it runs. */
async function keepAnnouncing(runtime: Runtime, taskQueue: string, closers: Closers): Promise<void> {
  const [id, everyMs] = [randomUUID(), WORKER_SEEN_MS / 3];
  const work = (): Promise<void> => announceWorker(runtime.store, id, taskQueue, usableTypes(runtime));
  // If this fails, the chore makes up for it.
  await work().catch(() => {});
  const chore = new Chore({
    name: 'announcing the worker',
    firstAfterMs: everyMs,
    everyMs,
    logger: closers.logger,
    work,
  });
  closers.add(() => chore.stop().then(() => withdrawWorker(runtime.store, id)));
}
