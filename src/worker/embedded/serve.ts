import { existsSync } from 'node:fs';
import { KeyError, setting } from '../../support/index.js';
import { collectGarbageSooner } from '../heap.js';
import type { CoppiceWorker } from '../options.js';
import { listen, type StackAddress, socketFile, type Welcome } from './channel.js';
import { Clients } from './clients.js';
import { localKeyOf } from './home.js';
import { type Servers, type ServersOptions, startServers } from './servers.js';
import { currentSettings } from './settings.js';

export interface ServeOptions extends ServersOptions {
  /** Given for a background stack, which exits by itself: the hash of the environment that it was started in. */
  environment?: string;
  requireSealed?: boolean;
  onReady?(stack: StackAddress, requiresSealed: boolean): void;
}

interface Parts {
  servers: Servers;
  worker: CoppiceWorker;
  stack: StackAddress;
}

/** Runs the stack of a home whose lock this process holds, until its worker is told to stop. */
export async function serve(home: string, options: ServeOptions): Promise<void> {
  const { environment } = options;
  const starting = startParts(home, options);
  const clients = new Clients({
    environment,
    async welcome(): Promise<Welcome> {
      const { servers, stack } = await starting;
      await servers.ready();
      return { stack, settings: currentSettings(), foreground: environment === undefined };
    },
    // Work cannot be ruled out while the worker cannot tell, but there is none to finish once the home is removed.
    isBusy: async () => existsSync(socketFile(home)) && (await starting).worker.isBusy().catch(() => true),
  });
  const listening = listen(home, (socket) => clients.admit(socket));
  try {
    const [{ servers, worker, stack }] = await Promise.all([starting, listening]);
    collectGarbageSooner();
    const running = worker.run();
    options.onReady?.(stack, options.requireSealed === true);
    if (environment !== undefined) clients.untilUnneeded().then(() => worker.shutdown());
    await Promise.race([running, servers.failed]).finally(() => {
      worker.shutdown();
      return servers.stop();
    });
  } finally {
    (await listening).close();
    clients.close();
  }
}

async function startParts(home: string, options: ServeOptions): Promise<Parts> {
  const { localKey, discardIfNew } = localKeyOf(home);
  const encryptionKey = [setting('COPPICE_ENCRYPTION_KEY'), localKey].filter(Boolean).join();
  // Every user of the machine can reach Temporal's port, and nobody has been told of a stack in the background.
  const requireSealed = options.requireSealed || options.environment !== undefined;
  const servers = await startServers(home, options);
  const { address, uiUrl, redisUrl } = servers;
  const stack = { address, uiUrl, namespace: 'default', encryptionKey };
  const loadWorker = async (): Promise<CoppiceWorker> => {
    // Imported only now that the servers are on their way, because it takes about as long as they do.
    const { createWorker } = await import('../index.js');
    const connection = Promise.race([servers.ready(), servers.failed]).then(() => ({ address }));
    return createWorker({
      ...stack,
      encryptionKey: undefined,
      localKey,
      requireSealed,
      home,
      redisUrl,
      connection,
      allowCommands: true,
    });
  };
  try {
    return { servers, stack, worker: await Promise.race([loadWorker(), servers.failed]) };
  } catch (error) {
    if (error instanceof KeyError) discardIfNew();
    await servers.stop();
    throw error;
  }
}
