// What workflows know of activities. Recorded histories hold these shapes, so a field is only ever added.
import type { Options } from '../input/index.js';
import type { Phase, StepNode, StepResult } from '../plan/index.js';
import type { RunReport, RunState } from './report.js';
import type { SignalName, SignalPayload } from './signals.js';
import type { Answer, Request } from './workflow-api.js';

export interface RunRef {
  /** The first run id of the workflow's chain. */
  id: string;
  workflowId: string;
  installation: string;
  ticket: number;
  /** The id of the store that the run began on. */
  store: string;
}

/** A run commits one plan for its update, one for a rollback, and one whenever other installations pass it items. */
export type PassKind = 'update' | 'rollback' | 'follow-up';

export interface PassRef {
  /** Counted from 1. */
  number: number;
  /** The hash of the stored plan. */
  plan: string;
}

export type Settings = Pick<Options, 'concurrency' | 'schedule' | 'onFailure'>;

export interface Admitted {
  run: RunRef;
  settings: Settings;
  /** Whether the namespace has the search attributes. */
  searchable: boolean;
  /** Its state is `queued`, or `running` where the lease was free. */
  report: RunReport;
}

/** The run is over, and recorded as such. */
export interface Ended {
  ended: RunReport;
}

export interface SnapshotRequest {
  run: RunRef;
  kind: PassKind;
  number: number;
  /** The plan that a person has approved. */
  approved?: string;
  /** For a rollback: whether a person asked for it, and why it began. */
  rollback?: { requested: boolean; reason: string };
}

export interface Committed {
  pass: PassRef;
  report: RunReport;
  /** Whether `finishApplies` has anything to do. */
  hasOldEdges: boolean;
  /** The first page of each phase. */
  graphs: Record<Phase, GraphPage>;
}

export interface GraphPage {
  nodes: StepNode[];
  results: StepResult[];
  /** The number of nodes on all pages. */
  total: number;
}

export interface InPass {
  run: RunRef;
  pass: PassRef;
}

export interface StepsRequest extends InPass {
  phase: Phase;
  /** Each stage starts once all of the one before are done. A step that was not started has no result. */
  stages: number[][];
  /** How many steps may act at once. */
  width: number;
  /**
   * `batch` gives each step one attempt and waits for nothing. `solo` stays with one step through its waits and
   * retries. `watch` looks at stuck steps until one of them has ended by itself.
   */
  mode: 'batch' | 'solo' | 'watch';
  finishedWaves: number;
}

export interface SignalRequest {
  run: RunRef;
  pass?: PassRef;
  name: SignalName;
  payload: SignalPayload;
  /** The stuck steps that it is meant for. */
  nodes: number[];
  /** Why it does not apply. It is then only logged. */
  dropped?: string;
}

export interface FinishRequest {
  run: RunRef;
  state: RunState;
  reason?: string;
  /** Whether the applies were all ready, so that deletions could begin. */
  applied: boolean;
  finishedWaves: number;
}

export interface Activities {
  /** Checks the input and plans. A valid run that is no mere plan gets a ticket, and the lease if that is free. */
  admit(request: { input: unknown; id: string; workflowId: string }): Promise<Admitted | Ended>;
  /** False where a newer run has taken a ticket. */
  awaitLease(request: { run: RunRef }): Promise<boolean>;
  /** Snapshots the recorded graph, plans, and commits the plan unless it has to be approved first. */
  snapshot(request: SnapshotRequest): Promise<Committed | { unapproved: RunReport } | Ended>;
  readGraph(request: InPass & { phase: Phase; from: number }): Promise<GraphPage>;
  runSteps(request: StepsRequest): Promise<StepResult[]>;
  finishApplies(request: InPass): Promise<void>;
  recordState(request: { run: RunRef; state: RunState; finishedWaves: number }): Promise<void>;
  recordSignal(request: SignalRequest): Promise<{ results: StepResult[] } | { dropped: string }>;
  /** Records the outcome and releases the lease, unless other installations have passed on items that need a plan. */
  finish(request: FinishRequest): Promise<Ended | 'follow-up'>;
  answer(request: Request): Promise<Answer>;
}
