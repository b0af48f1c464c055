import type { NativeConnectionOptions, WorkerOptions as TemporalOptions } from '@temporalio/worker';
import type { Provider } from '../providers/contract/index.js';

/** Each setting that is left out comes from the environment. */
export interface WorkerOptions extends Pick<TemporalOptions, 'dataConverter' | 'interceptors' | 'sinks'> {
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
  /** Refuse every start, edit and signal that could change anything, unless it is sealed with one of the keys. */
  requireSealed?: boolean;
  /** The embedded stack's own key, which no other machine has. It follows the keys of `encryptionKey`. */
  localKey?: string;
  /** The address of the Temporal UI, for links in notifications. */
  uiUrl?: string;
  redisUrl?: string;
  webhookUrl?: string;
  /** `whsec_` and base64. Several, separated by commas, each sign. */
  webhookSecret?: string;
  /** Event types separated by commas, such as `item.stuck,run.*`. Left out, all. */
  webhookEvents?: string;
  slackUrl?: string;
  slackEvents?: string;
  /** How often a notification is tried before it counts as failed. */
  deliveryAttempts?: number;
  /** `HOST:PORT`, or a port on loopback, for metrics, health and readiness. Left out, nothing listens. */
  monitorAddress?: string;
  /** How long a step may last before the run says what it waits for, such as `30s`. */
  announceAfter?: string;
  /** How long an orphan with data stays if its run and its item say nothing, such as `7d`, or `0`. */
  grace?: string;
  /** How long history is kept, such as `90d`, or `off` for ever. */
  retention?: string;
}

export interface CoppiceWorker {
  /** Resolves after `shutdown`, once the steps in flight have ended and everything is closed. */
  run(): Promise<void>;
  shutdown(): void;
  /** Whether any run is queued or working, as opposed to waiting for a person, or a notification can go out soon. */
  isBusy(): Promise<boolean>;
}
