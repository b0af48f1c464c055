import type { Json } from '../../model/core/index.js';

interface Workflow {
  workflowId: string;
}

export interface Start extends Workflow {
  type: string;
  taskQueue: string;
  input: unknown;
  timeoutMs?: number;
  /** The texts that Temporal's UI shows. */
  summary?: string;
  details?: string;
}

export interface Description {
  type: string;
  runId: string;
  firstRunId?: string;
  isTerminated: boolean;
  historyLength: number;
}

export interface Failure {
  /** The message of the root cause. */
  message: string;
  isCancelled: boolean;
  /** The first of the details that the workflow failed with. */
  detail?: unknown;
}

type Call<Request, Answer> = (request: Request, signal?: AbortSignal) => Promise<Answer>;

/**
 * All that a client asks of Temporal. Requests and answers are JSON, so that a command can have the embedded stack make
 * its calls, and need not load Temporal's SDK. A call throws `NoRunError` if there is no such workflow, and
 * `UnavailableError` if Temporal fails.
 */
export interface TemporalCalls {
  /** Resolves to false, and starts nothing, if the workflow id has been used before. */
  start: Call<Start, boolean>;
  /** Waits until the workflow has ended. */
  result: Call<Workflow, { value: unknown } | { failure: Failure }>;
  query: Call<Workflow & { name: string; timeoutMs: number }, unknown>;
  signal: Call<Workflow & { name: string; payload: Json }, void>;
  cancel: Call<Workflow & { sender: string; reason?: string }, void>;
  terminate: Call<Workflow & { reason: string }, void>;
  /** Removes a workflow that has ended, with its history. */
  delete: Call<Workflow, void>;
  describe: Call<Workflow, Description>;
  /** What the workflow was started with, or undefined if that is not JSON. */
  input: Call<Workflow & { runId?: string }, Json | undefined>;
  /** The ids of up to `limit` running workflows that may be runs of the installation. */
  runsOf: Call<{ installation: string; taskQueue: string; limit: number }, string[]>;
}
