import { type Generated, type Kysely, PostgresAdapter, sql } from 'kysely';
import type { ThingRecord } from '../model/core/index.js';
import type { Outcome, Phase } from '../model/plan/index.js';
import type { EventType, RunState } from '../model/run/index.js';

/** Times are milliseconds since the epoch. JSON is kept as text, which both databases treat alike. */
export interface Tables {
  meta: { store_id: string; format: number };
  /** The log. `seq` rises within each installation. `data` is what people read; `change` is what the event did to the inventory. */
  events: { seq: number; at: number; installation: string; type: EventType; data: string; change: string | null };
  /** Events that have not reached the notification queue yet. */
  outbox: { seq: number };
  /** Notifications that were given up. `resend` is 1 once a person has asked to send one again. */
  failed_deliveries: {
    id: string;
    target: string;
    notice: string;
    reason: string;
    attempts: number;
    failed_at: number;
    resend: number;
  };
  /** One row. `moved_to` is set in a store that has been moved, and must no longer be used. */
  upkeep: { swept_at: number; moved_to: string | null; restored_at: Generated<number | null> };
  /** The ids of the keys that blobs are sealed with. */
  sealing_keys: { id: string };
  /** The stamps of sealed starts, edits and signals that have been used, each with the activity that used it. */
  stamps: { id: string; made_at: number; used_by: string };
  /** The installations that have not caught up since the store was restored from a backup. See restores.ts. */
  restores: { installation: string; reapply: number; confirm: number };
  /**
   * Inputs, specs, values, outputs, plans and reports, and their pieces: packed by the keyring, under the hash of their
   * text. `pieces` has the hashes that the text names, with commas between. `transient` is 1 in a cluster's replica, for
   * a row that may not be in the journal.
   */
  blobs: { hash: string; data: Buffer; touched_at: number; pieces: string | null; transient?: number | null };

  // The inventory: a projection of the log. `version` is the last event that changed it.
  installations: { name: string; state: string | null; version: number };
  items: {
    installation: string;
    key: string;
    type: string;
    uid: string | null;
    state: ThingRecord['state'];
    record: string;
    /** The end of a retired thing's grace period. */
    retired_until?: number | null;
  };
  covers: { key: string; installation: string; owner: string };

  // The working state of runs.
  runs: RunRow;
  /** The ticket is the fencing token. `inherited` is 1 if the installation has inherited things since its run planned. */
  leases: { installation: string; ticket: number; inherited: number };
  steps: StepRow;
  attempts: AttemptRow;
  starts: StartRow;
  /** The live workers of each task queue. `types` is a JSON list of the item types that one has. */
  workers: { id: string; task_queue: string; types: string; seen_at: number };
}

/** An apply that is being admitted, or a destroy that found nothing to destroy. `started_at` is by Temporal's clock. */
export interface StartRow extends Pick<RunRow, 'id' | 'workflow_id' | 'installation'> {
  mode: 'apply' | 'destroy';
  started_at: number;
}

export interface AttemptRow {
  id: string;
  installation: string;
  ticket: number;
  /** A JSON list of the things that the attempt may act on until its deadline. */
  keys: string;
  deadline: number;
  /** The life sign of its worker, if the attempt cannot outlive that. */
  worker?: string | null;
  /** Temporal's token for the attempt's activity, in base64. */
  task?: string | null;
}

export interface RunRow {
  /** The first run id of the workflow's chain. */
  id: string;
  workflow_id: string;
  installation: string;
  /** The run's place in its installation's queue. Null for a plan or refused input, which are never queued. */
  ticket: number | null;
  state: RunState;
  /** How many plans the run has committed. `plan` is the hash of the last one. */
  passes: number;
  plan: string | null;
  finished_waves: number;
  input: string | null;
  /** The hash of the run's report, for the states in which it cannot be computed from the plan and the steps. */
  report: string | null;
  updated_at: number;
  /** The id of the Temporal namespace that has its workflow. Null for a run that began under format 1. */
  temporal?: string | null;
  /** The job or machine whose worker admitted it, for people. */
  runner?: string | null;
  /** When a worker last confirmed that its workflow is open. */
  seen_at?: number | null;
  /** Its `RevisionFacts` as JSON. Null if it never queued, or began under format 1. */
  revision?: string | null;
}

/** `target`: the provider has acted and waits for the thing. `step`: anything else, such as a call that goes on. */
export type WaitKind = 'target' | 'step';

export interface StepRow {
  run: string;
  pass: number;
  phase: Phase;
  node: number;
  outcome: Outcome;
  reason: string | null;
  /** Its `Cause` as JSON. */
  cause: string | null;
  failures: number;
  watch: number;
  finalizer: string | null;
  /** When the step began. */
  since: number | null;
  /** Set once its long wait has been announced. */
  waiting?: WaitKind | null;
  /** As JSON, what a `resume` or `skip` has asked of the step while it was running. */
  request?: string | null;
}

export type Db = Kysely<Tables>;

/** For the few statements that differ because writers overlap in PostgreSQL. */
export const isPostgres = (db: Db): boolean => db.getExecutor().adapter instanceof PostgresAdapter;

/** For `doUpdateSet`: the row that exists takes these columns from the one that was to be inserted. */
export const fromExcluded = (...columns: string[]) =>
  Object.fromEntries(columns.map((column) => [column, sql.ref(`excluded.${column}`)]));

// Well below the 32,766 values that SQLite takes in one statement.
const ROWS_A_STATEMENT = 1000;

export function* chunks<T>(list: readonly T[], size = ROWS_A_STATEMENT): Generator<T[]> {
  for (let start = 0; start < list.length; start += size) yield list.slice(start, start + size);
}

/** Runs the query for each chunk of `values`, and returns all rows. */
export async function selectIn<T, Row>(values: readonly T[], query: (chunk: T[]) => Promise<Row[]>): Promise<Row[]> {
  const rows: Row[] = [];
  for (const chunk of chunks(values)) rows.push(...(await query(chunk)));
  return rows;
}
