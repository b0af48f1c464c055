import type { Client, ClientInterceptors, ConnectionOptions, DataConverter } from '@temporalio/client';
import type { Source } from '../formats/index.js';
import type { JsonObject } from '../model/core/index.js';
import type { OptionsInput } from '../model/input/index.js';
import type {
  GraphView,
  HistoryEntry,
  InstallationSummary,
  ListFilter,
  RevisionDiff,
  RevisionSummary,
  RunReport,
  SignalName,
  SignalPayload,
  SignalReport,
  WhyView,
} from '../model/run/index.js';

/** Each setting that is left out comes from the environment. */
export interface ClientOptions {
  address?: string;
  namespace?: string;
  connection?: ConnectionOptions;
  /** Temporal's own options. The workers need the same payload codecs. */
  dataConverter?: DataConverter;
  interceptors?: ClientInterceptors;
  /** A Temporal client to use in place of a new connection. `close` leaves it open. */
  temporal?: Client;
  taskQueue?: string;
  encryptionKey?: string;
  /** The address of the Temporal UI, for links. */
  uiUrl?: string;
  /** Called with each new reason why a plan is delayed, such as a cluster that does not answer. */
  onPlanDelay?(reason: string): void;
}

export interface CallOptions {
  /** Aborts the call. The run goes on. */
  signal?: AbortSignal;
}

export type RunOptions = Omit<OptionsInput, 'mode' | 'requestHash' | 'fromRevision' | 'expire'> &
  CallOptions & {
    /** Starting twice with one id gives one run. If the input or the options differ, the second start is refused. */
    requestId?: string;
  };

export type ResumeOptions = RunOptions & {
  /** The signal that the new run stands for, and its payload. The default is `resume`. */
  action?: 'resume' | 'skip' | 'approve';
  payload?: SignalPayload;
};

export type RollbackOptions = RunOptions &
  EditNote & {
    /** The number of the revision. The default is the last one before the newest that succeeded. */
    to?: number;
  };

export type ExpireOptions = RunOptions & {
  /** Ends the grace period of all that is retired. */
  now?: boolean;
};

export interface FollowOptions extends CallOptions {
  /** Go on until the run has ended, also while it waits for a person. */
  throughWaits?: boolean;
  /** Leave the long lists of a run that has succeeded cut and counted, which saves a request. */
  brief?: boolean;
  /** Ask for progress only once a second from the start, which spares the workers. The end still shows at once. */
  unhurried?: boolean;
}

export interface Run {
  readonly installation: string;
  readonly workflowId: string;
  /** Its page in the Temporal UI, where that address is known. */
  readonly url: string | undefined;
  /**
   * Yields the report whenever it changes, until the run has ended or waits for a person. The last report has whole
   * lists; earlier ones may be cut.
   */
  follow(options?: FollowOptions): AsyncIterableIterator<RunReport>;
  /** The last report of `follow`. A run that went wrong is a report too, not an error. */
  wait(options?: FollowOptions): Promise<RunReport>;
  /** Resolves once the run has acted on the signal. Throws `SignalDroppedError` where it did not apply. */
  signal(name: SignalName, payload?: SignalPayload, options?: CallOptions): Promise<SignalReport>;
  /** Asks the run to stop after the steps in flight, and resolves once it has ended. Nothing is rolled back. */
  cancel(note?: Pick<SignalPayload, 'reason' | 'sender'>, options?: CallOptions): Promise<RunReport>;
}

export interface Coppice {
  /** Changes nothing. Throws `InvalidInputError` with every problem. */
  plan(source: Source, options?: RunOptions): Promise<RunReport>;
  planDestroy(name: string, options?: RunOptions): Promise<RunReport>;
  /** Plans the last revision again. `drifted` names what has been changed or deleted outside Coppice. */
  drift(name: string, options?: CallOptions & { diff?: boolean }): Promise<RunReport>;
  /** Resolves once Temporal has the run. Invalid input shows as its report's `problems`. */
  start(source: Source, options?: RunOptions): Promise<Run>;
  destroy(name: string, options?: RunOptions): Promise<Run>;
  /** Starts a run that finishes the newest revision. To help a run that is under way, signal it. */
  resume(name: string, options?: ResumeOptions): Promise<Run>;
  /** Starts a run that returns to an earlier revision. */
  rollback(name: string, options?: RollbackOptions): Promise<Run>;
  planRollback(name: string, options?: RollbackOptions): Promise<RunReport>;
  /** Starts a run that deletes the retired things that are due, and changes nothing else. */
  expire(name: string, options?: ExpireOptions): Promise<Run>;
  planExpiry(name: string, options?: ExpireOptions): Promise<RunReport>;
  /** Cancels a waiting run whose workflow is in another Temporal, such as that of an earlier CI job. */
  cancelElsewhere(name: string, options?: CallOptions & EditNote): Promise<RunReport>;
  /** Attaches to a run by its workflow id, also after it has ended. Throws `NoRunError` if Temporal has no such run. */
  run(workflowId: string, options?: CallOptions): Promise<Run>;
  /** The run that is changing the installation or waiting to. Throws `NoRunError` where there is none. */
  currentRun(name: string, options?: CallOptions): Promise<Run>;

  /** Sorted by name. */
  list(options?: CallOptions & ListFilter): Promise<InstallationSummary[]>;
  /** The report of the current run, else of the last. Throws `UnknownInstallationError`, as `history` and `graph` do. */
  status(name: string, options?: CallOptions): Promise<RunReport>;
  /** The last `limit` events (200 if left out), oldest first. */
  history(name: string, options?: CallOptions & { limit?: number }): Promise<HistoryEntry[]>;
  graph(name: string, options?: CallOptions): Promise<GraphView>;
  /** What a thing or an item needs, what needs it, and what it would take along. Reads the cluster. */
  why(name: string, thing: string, options?: CallOptions): Promise<WhyView>;
  /** Oldest first. */
  revisions(name: string, options?: CallOptions): Promise<RevisionSummary[]>;
  /** Compares the declarations of two revisions, with secrets masked. `to` is the newest if left out. */
  diff(name: string, options: CallOptions & { from: number; to?: number }): Promise<RevisionDiff>;
  /**
   * The values that the top-level items export, by name. With `masked`, each secret in them is `***`. With encryption, the
   * client needs the workers' key.
   */
  outputs(name: string, options?: CallOptions & { masked?: boolean }): Promise<JsonObject>;

  /** Drops items from the inventory and leaves the real things. Resolves to their names. */
  forget(name: string, items: string[], options?: CallOptions & EditNote): Promise<string[]>;
  /** Records what another tool manages, as the provider of `type` finds it from `source`. */
  import(name: string, type: string, source: JsonObject, options?: CallOptions & ImportOptions): Promise<Imported>;

  urlOf(workflowId: string): string | undefined;
  close(): Promise<void>;
}

export type EditNote = Pick<SignalPayload, 'reason' | 'sender'>;
export type ImportOptions = EditNote & Pick<OptionsInput, 'namespace' | 'context'>;

export interface Imported {
  items: string[];
  notes: string[];
}
