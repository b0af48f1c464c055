export type {
  Activities,
  Admitted,
  Committed,
  Ended,
  FinishRequest,
  GraphPage,
  InPass,
  RunRef,
  Settings,
  SignalRequest,
  SnapshotAnswer,
  SnapshotRequest,
  StepsRequest,
} from './activities.js';
export { ACTIVITY_WORKFLOW, type ActivityCall, type ActivityRequest, OWN_QUEUE } from './activity-call.js';
export { type ActivityNews, NEWS_SIGNAL, readNews, type StepWait } from './activity-news.js';
export { atWork } from './at-work.js';
export { type Carried, carryState, type Resumable, restoreState } from './carried.js';
export { cutReport } from './cut-report.js';
export { describePlan, withEarlierApplies } from './describe-plan.js';
export { type EventType, type InstallationState, type InventoryChange, isNotified, type LogEvent } from './events.js';
export {
  driftOf,
  hasNewDrift,
  indexed,
  labelsAfter,
  pageOf,
} from './fleet.js';
export { blockedBy, withOutcomes } from './outcomes.js';
export { FIRST_PASS, type PassKind, type PassRef } from './pass.js';
export { remediesFor, SKIPPED } from './remedies.js';
export {
  emptyReport,
  hasEnded,
  type ObjectChange,
  type PlanReport,
  type Progress,
  RUN_STATES,
  type RunReport,
  type RunState,
  type SignalReport,
  type Stuck,
  waitsForPerson,
} from './report.js';
export { listRetired, type RetiredItem } from './retired-items.js';
export {
  aimOfRollback,
  type Choice,
  formerKeys,
  hasSucceeded,
  type Revision,
  type RevisionFacts,
  revisionInEffect,
  revisionsToKeep,
  revisionToCheck,
  revisionToRestore,
  revisionToResume,
} from './revisions.js';
export { objectionTo, pickStuck, type Signal, type StuckStep, stuckObjection } from './signal-rules.js';
export { SIGNAL_NAMES, type SignalName, type SignalPayload, signalFault } from './signals.js';
export { CURRENT_SIZES, DEFAULT_CONCURRENCY, DEFAULT_SIZES, type Sizes } from './sizes.js';
export { isWorking, reportedState, type State, type StateNamed, type Stop } from './state.js';
export type { ApplyStep, Background, StoredPlan } from './stored-plan.js';
export { type RunEvent, rollbackObjection, transition } from './transition.js';
export { withUnread } from './unread.js';
export type {
  Attribution,
  Drift,
  GraphView,
  HistoryEntry,
  InstallationSummary,
  Labels,
  ListFilter,
  RevisionDiff,
  RevisionSummary,
  WhyView,
} from './views.js';
export {
  type Answer,
  ATTRIBUTION_ATTRIBUTES,
  LEASE_LOST,
  labelOf,
  mayBeRunOf,
  PART_SIZE,
  type Parcel,
  type ParcelContent,
  RECONCILE_WORKFLOW,
  REQUEST_WORKFLOW,
  type ReconcileInput,
  type Refusal,
  type Request,
  type RequestKind,
  type Requests,
  SEARCH_ATTRIBUTES,
  STATUS_QUERY,
  type StatusAnswer,
  SUPERSEDE_SIGNAL,
  workflowIdOf,
} from './workflow-api.js';
