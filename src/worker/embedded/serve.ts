import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { ClusterDatabase, Database } from '../../store/index.js';
import { KeyError, setting, stateNamespace } from '../../support/index.js';
import type { TemporalCalls } from '../../support/temporal/index.js';
import type { StackWorker } from '../create-worker.js';
import { collectGarbageSooner } from '../heap.js';
import { listen, type StackAddress, socketFile, type Welcome } from './channel.js';
import { Clients } from './clients.js';
import { localKeyOf } from './home.js';
import { type Servers, type ServersOptions, startServers } from './servers.js';
import { currentSettings } from './settings.js';
import { asStackError, StackError } from './stack-error.js';
import { Turns } from './turns.js';

export interface ServeOptions extends ServersOptions {
  requireSealed?: boolean;
  onReady?(stack: StackAddress, requiresSealed: boolean): void;
}

interface Parts {
  servers: Servers;
  worker: StackWorker;
  stack: StackAddress;
  calls: TemporalCalls;
}

/** Runs the stack of a home whose lock this process holds, until its worker is told to stop. */
export async function serve(home: string, options: ServeOptions): Promise<void> {
  const { environment } = options;
  const opening = openStoreInCluster();
  const starting = startParts(home, options, opening);
  const turning = opening.then((cluster) => cluster && new Turns(cluster, async () => (await starting).worker));
  const clients = new Clients({
    environment,
    async welcome(): Promise<Welcome> {
      const { servers, stack } = await starting;
      await servers.ready();
      return { stack, settings: currentSettings(), foreground: environment === undefined };
    },
    calls: async () => (await starting).calls,
    async enter(use, guest) {
      const finishNotifying = async (): Promise<void> => (await starting).worker.finishNotifying();
      return (await turning)?.enter(use, guest) ?? finishNotifying;
    },
    async isBusy() {
      // No run can go on, and so the stack is idle, if it lacks the cluster's turn or if its home has been removed.
      const cluster = await opening;
      if (cluster ? cluster.access() === 'read-only' : !existsSync(socketFile(home))) return false;
      return (await starting).worker.isBusy().catch(() => true);
    },
  });
  const listening = listen(home, (socket) => clients.admit(socket));
  let failure: string | undefined;
  try {
    const [{ servers, worker, stack }, cluster, turns] = await Promise.all([starting, opening, turning, listening]);
    // Clients of `coppice dev` may come straight to Temporal, so it has the turn for as long as it runs.
    if (environment === undefined) await turns?.keep(options.onNotice);
    collectGarbageSooner();
    const running = worker.run();
    options.onReady?.(stack, options.requireSealed === true);
    if (environment !== undefined) clients.untilUnneeded().then(() => worker.shutdown());
    const lost = cluster?.lost.then((error) => Promise.reject(new StackError(error.message))) ?? running;
    await Promise.race([running, servers.failed, lost]).finally(() => {
      worker.shutdown();
      return servers.stop();
    });
  } catch (error) {
    if (await turning.catch(() => undefined)) failure = asStackError(error).message;
    throw error;
  } finally {
    await turning.then((turns) => turns?.close()).catch(() => {});
    (await listening).close();
    clients.close(failure);
  }
}

/** Returns undefined if the store is not in a cluster. */
async function openStoreInCluster(): Promise<ClusterDatabase | undefined> {
  if (!stateNamespace()) return undefined;
  const { configuredPlace, openCluster } = await import('../open-store.js');
  return configuredPlace() === 'cluster' ? openCluster() : undefined;
}

async function startParts(home: string, options: ServeOptions, opening: Promise<Database | undefined>): Promise<Parts> {
  const { localKey, discardIfNew } = localKeyOf(home);
  const encryptionKey = [setting('COPPICE_ENCRYPTION_KEY'), localKey].filter(Boolean).join();
  // Every user of the machine can reach Temporal's port. `coppice dev` warns of that, but a background stack starts
  // unannounced, so it always requires sealed input.
  const requireSealed = options.requireSealed || options.environment !== undefined;
  const servers = await startServers(home, options);
  const { address, uiUrl, redisUrl } = servers;
  const stack = { address, uiUrl, namespace: 'default', encryptionKey };
  const loadWorker = async (): Promise<StackWorker> => {
    // Imported only now that the servers are on their way, because it takes about as long as they do.
    const { createStackWorker } = await import('../create-worker.js');
    const connection = Promise.race([servers.ready(), servers.failed]).then(() => ({ address }));
    return createStackWorker(
      {
        ...stack,
        encryptionKey: undefined,
        localKey,
        requireSealed,
        home,
        redisUrl,
        connection,
        allowCommands: true,
      },
      await opening,
    );
  };
  try {
    const loading = loadWorker();
    // This thread has nothing else to do while the SDK starts its thread for workflows.
    const preparing = Promise.race([once(process, 'worker'), loading]).then(() => prepareForCommands(stack));
    const [worker, calls] = await Promise.race([Promise.all([loading, preparing]), servers.failed]);
    return { servers, stack, worker, calls };
  } catch (error) {
    if (error instanceof KeyError) discardIfNew();
    await servers.stop();
    throw error;
  }
}

async function prepareForCommands({ namespace, address }: StackAddress): Promise<TemporalCalls> {
  const { callsThrough, openClient } = await import('../../support/temporal/index.js');
  const { preloadClient } = await import('../../kube/index.js');
  // Not the worker's own connection, on which a call cannot be aborted. A run reports a kubeconfig that cannot be read.
  const [client] = await Promise.all([openClient(namespace, { address }), preloadClient().catch(() => {})]);
  return callsThrough(client);
}
