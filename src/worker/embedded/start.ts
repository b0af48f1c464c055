import { once } from 'node:events';
import type { Database } from '../../store/index.js';
import { KeyError, setting } from '../../support/index.js';
import type { StackAddress } from '../../support/stack/index.js';
import type { TemporalCalls } from '../../support/temporal/index.js';
import type { StackWorker } from '../create-worker.js';
import { localKeyOf } from './home.js';
import { type Servers, type ServersOptions, startServers } from './servers.js';

export interface StartOptions extends ServersOptions {
  allowPlain?: boolean;
}

interface Started {
  servers: Servers;
  worker: StackWorker;
  stack: StackAddress;
  calls: TemporalCalls;
}

/** Starts the servers and makes the worker, side by side. `opening` gives the store, if it is in a cluster. */
export async function startServersAndWorker(
  home: string,
  options: StartOptions,
  opening: Promise<Database | undefined>,
): Promise<Started> {
  const { localKey, discardIfNew } = localKeyOf(home);
  const encryptionKey = [setting('COPPICE_ENCRYPTION_KEY'), localKey].filter(Boolean).join();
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
        // Every user of the machine can reach Temporal's port.
        requireSealed: !options.allowPlain,
        home,
        redisUrl,
        connection,
        allowCommands: true,
        isLasting: options.environment === undefined,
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
  const { callsThrough, openTemporal } = await import('../../support/temporal/index.js');
  const { preloadClient } = await import('../../kube/index.js');
  // Not the worker's own connection, on which a call cannot be aborted. A run reports a kubeconfig that cannot be read.
  const [client] = await Promise.all([openTemporal(namespace, { address }), preloadClient().catch(() => {})]);
  return callsThrough(client);
}
