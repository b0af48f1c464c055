import envPaths from 'env-paths';

/** A variable that is set but empty counts as unset, as it does in a compose file or a CI job. */
export const setting = (name: string): string | undefined => process.env[name] || undefined;

/** The user's state folder. macOS has none, and its folder for logs is one that cleaners empty. */
export const homeFolder = (): string =>
  setting('COPPICE_HOME') ?? envPaths('coppice', { suffix: '' })[process.platform === 'darwin' ? 'data' : 'log'];

export const taskQueueName = (): string => setting('COPPICE_TASK_QUEUE') ?? 'coppice';
