import { join, resolve } from 'node:path';
import envPaths from 'env-paths';

/** A variable that is set but empty counts as unset, as it does in a compose file or a CI job. */
export const setting = (name: string): string | undefined => process.env[name] || undefined;

/** COPPICE_HOME, or the user's state folder. On macOS it is the data folder, since cleaners empty the one for logs. */
export const homeFolder = (): string =>
  setting('COPPICE_HOME') ?? envPaths('coppice', { suffix: '' })[process.platform === 'darwin' ? 'data' : 'log'];

/** Where Coppice keeps what it can fetch or make again: programs and compiled code. */
export const cacheFolder = (): string => resolve(setting('COPPICE_CACHE') ?? envPaths('coppice', { suffix: '' }).cache);

export const storeFile = (home = homeFolder()): string => join(home, 'coppice.db');

export const taskQueueName = (): string => setting('COPPICE_TASK_QUEUE') ?? 'coppice';

export const stateNamespace = (): string | undefined => setting('COPPICE_STATE_NAMESPACE');
