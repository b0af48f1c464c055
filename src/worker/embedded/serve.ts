import { existsSync } from 'node:fs';
import type { ClusterDatabase } from '../../store/index.js';
import { stateNamespace } from '../../support/index.js';
import {
  asStackError,
  currentSettings,
  listen,
  type StackAddress,
  StackError,
  socketFile,
  type Welcome,
} from '../../support/stack/index.js';
import { collectGarbageSooner } from '../heap.js';
import { Clients } from './clients.js';
import { type StartOptions, startServersAndWorker } from './start.js';
import { Turns } from './turns.js';
import { untilUiAnswers } from './ui.js';

export interface ServeOptions extends StartOptions {
  onReady?(stack: StackAddress, requiresSealed: boolean): void;
}

/** Runs the stack of a home whose lock this process holds, until its worker is told to stop. */
export async function serve(home: string, options: ServeOptions): Promise<void> {
  const { environment } = options;
  const opening = openStoreInCluster();
  const starting = startServersAndWorker(home, options, opening);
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
    if (options.onReady) await untilUiAnswers(stack.uiUrl);
    collectGarbageSooner();
    const running = worker.run();
    options.onReady?.(stack, !options.allowPlain);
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
