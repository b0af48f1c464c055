import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Provider } from '../../providers/contract/index.js';
import { taskQueueName, temporalSettings } from '../../support/index.js';
import { runStack } from '../../worker/embedded/index.js';
import { collectGarbageSooner } from '../../worker/internal.js';
import { type CommandResult, onStop, show, UsageError } from '../outcome.js';
import { onNotice } from '../terminal.js';
import { importModule } from './import-module.js';

const SEALED_ONLY = 'It acts only on what is sealed with its key. To send it plain JSON, start it with --allow-plain.';
const OPEN_TO_ALL = 'It takes plain JSON, so every user of this machine can run commands as you through that port.';
const STOPPED: CommandResult = { json: { ready: false }, lines: ['Stopped.'] };

export async function dev({ port, allowPlain }: { port?: number; allowPlain?: boolean }): Promise<CommandResult> {
  // The stack has a server to stop, and listens for the signals itself.
  onStop(undefined);
  await runStack({
    port,
    allowPlain,
    onNotice,
    onReady: ({ address, uiUrl }, requiresSealed) =>
      show({
        json: { ready: true, address, uiUrl, requiresSealed },
        lines: [
          `Coppice is ready. The UI is at ${uiUrl} and Temporal at ${address}. Ctrl-C stops it.`,
          requiresSealed ? SEALED_ONLY : OPEN_TO_ALL,
        ],
      }),
  });
  return STOPPED;
}

export async function worker(flags: {
  allowCommands?: boolean;
  requireSealed?: boolean;
  provider?: string[];
}): Promise<CommandResult> {
  const { address } = temporalSettings({}).connection;
  if (!address) {
    throw new UsageError('A worker needs a Temporal server. Set TEMPORAL_ADDRESS, or run "coppice dev" to get both.');
  }
  const providers = (await Promise.all((flags.provider ?? []).map(loadProviders))).flat();
  const { createWorker } = await import('../../worker/index.js');
  const running = await createWorker({
    allowCommands: flags.allowCommands,
    requireSealed: flags.requireSealed,
    providers,
  }).catch((error) => {
    throw error instanceof TypeError && flags.provider ? new UsageError(`--provider: ${error.message}`) : error;
  });
  collectGarbageSooner();
  const stopped = running.run();
  onStop(() => running.shutdown());
  const taskQueue = taskQueueName();
  show({
    json: { ready: true, address, taskQueue },
    lines: [`The worker is ready, on the task queue ${taskQueue} at ${address}.`],
  });
  await stopped;
  return STOPPED;
}

/** `module` is a file, or a package that is installed in the working folder. */
async function loadProviders(module: string): Promise<Provider[]> {
  let exported: unknown;
  try {
    const path = existsSync(module) ? resolve(module) : module;
    exported = (await importModule(pathToFileURL(createRequire(resolve('-')).resolve(path)).href)).default;
  } catch (error) {
    const [cause] = String((error as Error).message).split('\nRequire stack');
    throw new UsageError(`--provider ${module} could not be loaded: ${cause}`);
  }
  if (exported) return [exported].flat() as Provider[];
  throw new UsageError(`--provider ${module} has no default export. Export a provider, or a list of them.`);
}
