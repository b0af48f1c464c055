import type { Explained, JsonObject, Problem } from '../core/index.js';
import type { ContentChange } from '../input/index.js';
import type { Outlook, Wait } from '../plan/index.js';
import type { RetiredItem } from './retired-items.js';

export const RUN_STATES = [
  'queued',
  'running',
  'awaiting-approval',
  'stuck',
  'succeeded',
  'incomplete',
  'failed',
  'rolled-back',
  'cancelled',
  'superseded',
] as const;
export type RunState = (typeof RUN_STATES)[number];

export const waitsForPerson = (state: RunState): boolean => state === 'stuck' || state === 'awaiting-approval';
export const hasEnded = (state: RunState): boolean =>
  state !== 'queued' && state !== 'running' && !waitsForPerson(state);

export interface Stuck extends Explained {
  blocks: string[];
  /** Set for a waiting apply that has not made its thing yet, so that `skip` would be refused. */
  unskippable?: true;
}

/** What happens to one object of the release `item`. */
export type ObjectChange = { item: string } & Omit<ContentChange, 'key'>;

/** What a run will do. Items appear by name. */
export interface PlanReport {
  installation: string;
  planId: string;
  /** The store has no such installation yet. */
  isNew: boolean;
  store: string;
  clusters: string[];
  create: string[];
  /** Includes `adopt`. */
  update: string[];
  adopt: string[];
  /** What is deleted and created again, because an immutable field changes. `update` includes these. */
  replace?: string[];
  moved: { item: string; from: string }[];
  /** The things in `create` and `update` that someone has changed or deleted in the cluster. */
  drifted?: string[];
  /** What happens to the objects of the releases in `create` and `update`. */
  objects?: ObjectChange[];
  /** The deletions that destroy data, and what that data is. */
  losesData?: Explained[];
  /** Whether the deletions will finish, as it looked when they were planned. Absent in an offline plan. */
  outlook?: Outlook;
  /** What stays in place although it belongs to what is deleted, and why. */
  leaves?: Explained[];
  unchanged: number;
  /** What has the spec that was last applied, and could not be read to see whether it still is so. Absent if all could. */
  unread?: Explained[];
  /** The waves of orphans that are deleted before the applies. `waves` does not include them. */
  deleteFirst?: string[][];
  waves: string[][];
  waits: Wait[];
  /** In a plan, the orphans that will be left in place; in a run, those that were. */
  abandoned: string[];
  /** Those of them that someone else had made anew or taken over. */
  notOurs?: string[];
  held: Explained[];
  /** The orphans that stay for their data, and what those need. They are not in `held`. */
  retired?: RetiredItem[];
  /** The plan retires something that was not retired before. */
  retires?: true;
  /** The retired things that are declared again. */
  returned?: string[];
  /** The parameters whose values differ from the last run's. Names only, since a value may be a secret. */
  changedParameters: string[];
  /** Warnings, such as why an orphan is abandoned, or where a newer dependency overrides an older one. */
  notes: string[];
  /** Why the plan needs `approve`. */
  guard?: string;
  diffs?: { item: string; diff: string }[];
}

export interface Progress {
  phase: 'apply' | 'delete';
  done: number;
  total: number;
  /** The wave that is being deleted, counted from 1. */
  wave?: number;
  /** The first few things whose steps are running. */
  active: string[];
  /** The first few items that they belong to, each with the hook or object that it is at, and how many others there are. */
  atWork?: { item: string; detail?: string }[];
  moreAtWork?: number;
}

export interface SignalReport {
  name: string;
  /** False if the signal was dropped. */
  applied: boolean;
  /** What the signal did, or why it was dropped. */
  reason: string;
  id?: string;
}

/** The result of `reconcile`, the answer to its `status` query, and what `--json` prints. */
export interface RunReport extends PlanReport {
  workflowId: string;
  mode: 'apply' | 'plan' | 'destroy' | 'drift';
  state: RunState;
  /** The run only deletes what is retired. */
  expiry?: true;
  /** The number of the run's revision. A plan and a refused run have none. */
  revision?: number;
  deleted: string[];
  /** Orphans that left this inventory and stay in place, because something else still claims them. */
  released: string[];
  stuck: Stuck[];
  /** The steps that have lasted 30 s and go on, and what each waits for. */
  waiting: Stuck[];
  /** The items that a person has skipped. Absent if there are none. */
  skipped?: string[];
  /** Applies that failed. */
  failed: Explained[];
  /** Not empty where the input was invalid or a check refused it. Nothing has changed then. */
  problems: Problem[];
  /** Why the run is queued, or ended as it did. */
  reason?: string;
  /** The reason is an error that is being retried. */
  retrying?: true;
  /** The run is being cancelled, superseded or turned into a rollback, and takes no signal until its steps have ended. */
  stopping?: true;
  progress?: Progress;
  /** Once a rollback has begun, the plan and its outcomes above are those of the rollback. `to` is a revision. */
  rollback?: { requested: boolean; notRestored: Explained[]; to?: number };
  lastSignal?: SignalReport;
  /** Only in the result of a run that has the option `outputs`. */
  outputs?: JsonObject;
  /** The full length of each list that was cut to fit a Temporal payload. `waves` counts items. */
  counts?: Record<string, number>;
}

export function emptyReport(installation: string, workflowId: string, mode: RunReport['mode']): RunReport {
  return {
    installation,
    workflowId,
    planId: '',
    mode,
    state: 'queued',
    isNew: false,
    store: '',
    clusters: [],
    create: [],
    update: [],
    adopt: [],
    replace: [],
    deleteFirst: [],
    moved: [],
    drifted: [],
    objects: [],
    losesData: [],
    leaves: [],
    unchanged: 0,
    waves: [],
    waits: [],
    deleted: [],
    released: [],
    abandoned: [],
    stuck: [],
    waiting: [],
    held: [],
    retired: [],
    returned: [],
    failed: [],
    changedParameters: [],
    notes: [],
    problems: [],
  };
}
