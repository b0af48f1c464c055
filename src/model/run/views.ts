import type { Edge, Explained, JsonObject, OnOrphan } from '../core/index.js';
import type { RunState } from './report.js';

export interface InstallationSummary {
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
}

export interface RevisionSummary {
  number: number;
  /** The state of its run. */
  state: RunState;
  mode?: 'apply' | 'destroy';
  /** The revision that it goes on with, and the one that it returns to. */
  resumes?: number;
  restores?: number;
  workflowId: string;
  updatedAt: string;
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
