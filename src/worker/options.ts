import type { NativeConnectionOptions } from '@temporalio/worker';
import type { Provider } from '../activities/providers/provider.js';

/** Each setting that is left out comes from the environment. */
export interface WorkerOptions {
  /** Your own item types, beside the built-in ones. */
  providers?: Provider[];
  /** Run `command` items. Whoever can start a workflow can then run programs on this worker. */
  allowCommands?: boolean;
  address?: string;
  namespace?: string;
  /** Or a promise of it, so that a worker can load while its Temporal server starts. */
  connection?: NativeConnectionOptions | Promise<NativeConnectionOptions>;
  taskQueue?: string;
  /** A PostgreSQL URL. Left out, SQLite in `home`. */
  databaseUrl?: string;
  home?: string;
  encryptionKey?: string;
  /** The address of the Temporal UI, for links in notifications. */
  uiUrl?: string;
  redisUrl?: string;
}

export interface CoppiceWorker {
  /** Resolves after `shutdown`, once the steps in flight have ended and everything is closed. */
  run(): Promise<void>;
  shutdown(): void;
  /** Whether any run is queued or working, as opposed to waiting for a person, or a notification is undelivered. */
  isBusy(): Promise<boolean>;
}
