export type { ApplyAction, Finding } from './applies.js';
export type { Wait } from './deletions.js';
export { guardReason } from './guard.js';
export { moveRecords } from './moves.js';
export type { Hint } from './old-graph.js';
export type { OldOrder } from './old-order.js';
export { type Planned, plan } from './planner.js';
export { Scheduler } from './scheduler.js';
export {
  blocksOthers,
  hasStep,
  isDone,
  isOver,
  type Outcome,
  type Phase,
  type StepNode,
  type StepResult,
  WAYPOINT,
} from './steps.js';
