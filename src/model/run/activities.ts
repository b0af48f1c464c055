// What workflows know of activities. Recorded histories have these shapes, so a field is only ever added.
import type { Options } from '../input/index.js';
import type { Phase, StepNode, StepResult } from '../plan/index.js';
import type { Indexed } from './fleet.js';
import type { PassRef, PassRequest } from './pass.js';
import type { RunReport, RunState } from './report.js';
import type { SignalName, SignalPayload } from './signals.js';
import type { Sizes } from './sizes.js';
import type { Answer, Request } from './workflow-api.js';

export interface RunRef {
  /** The workflow's first run id, which stays the same when it continues as new. */
  id: string;
  workflowId: string;
  installation: string;
  /** The run's place in the installation's queue: a newer run has a higher ticket. */
  ticket: number;
  /** The id of the store that the run began on. */
  store: string;
}

export type Settings = Pick<Options, 'schedule' | 'onFailure' | 'outputs'> & { concurrency: number };

export interface Admitted {
  run: RunRef;
  settings: Settings;
  /** Whether the namespace has the search attributes. */
  searchable: boolean;
  /** The values of the search attributes for labels, reason and sender, if the namespace has those. */
  indexed?: Indexed;
  /** Whether the worker takes no signal in plain JSON, apart from a `resume` that only tries again. */
  requiresSealed?: true;
  /** Missing in runs that release 0.1 admitted. */
  sizes?: Sizes;
  /** Its state is `queued`, or `running` where the lease was free. */
  report: RunReport;
  /** What `snapshot` would answer, if the admission has done its work too. */
  planned?: SnapshotAnswer;
}

/** What has become of a plan. */
export type SnapshotAnswer = Committed | { unapproved: RunReport } | Ended;

/** The run is over, and recorded as such. */
export interface Ended {
  ended: RunReport;
}

export interface SnapshotRequest extends PassRequest {
  run: RunRef;
}

export interface Committed {
  pass: PassRef;
  report: RunReport;
  /** Whether records keep edges of earlier runs, which `finishApplies` has to drop. */
  hasOldEdges: boolean;
  /** Whether `finishApplies` has to run in any case, because it may ask for a replan. */
  mayReplan?: boolean;
  /** Whether some orphans are deleted before the applies. */
  deletesFirst?: boolean;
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
  /** The stuck steps that the signal names. */
  nodes: number[];
  /** The waiting steps that it is meant for. Their attempts are still running. */
  waiting?: { phase: Phase; nodes: number[] };
  /** Why the signal does not apply. If set, the signal is only logged. */
  dropped?: string;
}

export interface FinishRequest {
  run: RunRef;
  state: RunState;
  reason?: string;
  /** Whether the applies were all ready, so that deletions could begin. */
  applied: boolean;
  /** Whether the result is to have the installation's outputs. */
  outputs?: boolean;
  finishedWaves: number;
}

export interface Activities {
  /** Checks the input and plans. A valid apply or destroy is queued, and gets the lease if no other run has it. */
  admit(request: { input: unknown; id: string; workflowId: string; startedAt?: number }): Promise<Admitted | Ended>;
  /** Waits for the lease. Returns false if a newer run has been queued meanwhile. */
  awaitLease(request: { run: RunRef }): Promise<boolean>;
  /** Snapshots the recorded graph, plans, and commits the plan unless it has to be approved first. */
  snapshot(request: SnapshotRequest): Promise<SnapshotAnswer>;
  readGraph(request: InPass & { phase: Phase; from: number }): Promise<GraphPage>;
  runSteps(request: StepsRequest): Promise<StepResult[]>;
  /** Drops the edges of earlier runs. Returns `replan` if the applies have changed what must be deleted. */
  finishApplies(request: InPass): Promise<'replan' | undefined>;
  recordState(request: { run: RunRef; state: RunState; finishedWaves: number }): Promise<void>;
  recordSignal(request: SignalRequest): Promise<{ results: StepResult[] } | { dropped: string }>;
  /**
   * Records the outcome and releases the lease. Returns `follow-up` instead if other installations have handed orphans
   * to this one, which take one more pass.
   */
  finish(request: FinishRequest): Promise<Ended | 'follow-up'>;
  answer(request: Request): Promise<Answer>;
}
