import type { Edge, Explained, JsonObject, OnOrphan } from '../core/index.js';
import type { RunState } from './report.js';

export type Labels = Record<string, string>;

/** Who asked for a run and why, and the labels that its installation has from then on. */
export interface Attribution {
  labels?: Labels;
  reason?: string;
  sender?: string;
}

/** What the last drift check has found. `items` has the first few of the `count` names. */
export interface Drift {
  checkedAt: string;
  count: number;
  items: string[];
}

export interface InstallationSummary extends Attribution {
  installation: string;
  items: number;
  /** How many of them are retired, how many of those are overdue, and the soonest date. Absent if none is retired. */
  retired?: number;
  overdue?: number;
  nextExpiry?: string;
  /** Of its current run, else of its last. */
  state?: RunState;
  workflowId?: string;
  updatedAt?: string;
  revision?: number;
  /** The cluster of its default context. */
  cluster?: string;
  /** Absent if it has not been checked since its last run. */
  drift?: Drift;
}

/** An installation has to pass all that is given. */
export interface ListFilter {
  /** An empty value asks for those that lack the label. */
  labels?: Labels;
  state?: RunState;
  drifted?: boolean;
  /** For the next page: the last name of the one before. */
  after?: string;
  limit?: number;
}

export interface RevisionSummary extends Omit<Attribution, 'labels'> {
  number: number;
  /** The state of its run. */
  state: RunState;
  mode?: 'apply' | 'destroy';
  /** The revision that it goes on with, and the one that it returns to. */
  resumes?: number;
  restores?: number;
  /**
   * What its plan was to create and update, and what it has deleted or retired. Absent if it has changed nothing, and
   * for all but the newest 100.
   */
  changes?: Partial<Record<'create' | 'update' | 'delete' | 'retire', { count: number; items: string[] }>>;
  workflowId: string;
  updatedAt: string;
}

/** How the declaration of one revision differs from that of another. Secrets are masked. */
export interface RevisionDiff {
  from: number;
  to: number;
  diffs: { item: string; diff: string }[];
}

export interface HistoryEntry {
  seq: number;
  at: string;
  type: string;
  workflowId?: string;
  items?: string[];
  reason?: string;
  sender?: string;
  /** What else the event's type has to say, such as a wave's number or a plan's id. */
  details?: JsonObject;
}

/** Each reason is the evidence. */
export interface WhyView {
  needs: Explained[];
  neededBy: Explained[];
  /** What its deletion would take along. */
  takes: Explained[];
}

export interface GraphView {
  installation: string;
  /** A node of type `group` stands for no real thing. Edges point at keys. */
  items: {
    key: string;
    name: string;
    type: string;
    edges: Edge[];
    dirty: boolean;
    onOrphan: OnOrphan;
    facts?: JsonObject;
  }[];
}
