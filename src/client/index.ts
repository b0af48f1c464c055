export type { Source } from '../formats/index.js';
export { readInstallation, readParameters } from '../formats/index.js';
export type { Cause, Explained, Problem, ProblemCode } from '../model/core/index.js';
export {
  CoppiceError,
  InvalidInputError,
  NoRunError,
  SignalDroppedError,
  UnavailableError,
  UnknownInstallationError,
} from '../model/core/index.js';
export { literal, type OptionsInput, type Scope } from '../model/input/index.js';
export type { Wait } from '../model/plan/index.js';
export type {
  GraphView,
  HistoryEntry,
  InstallationSummary,
  ListFilter,
  PlanReport,
  Progress,
  RevisionDiff,
  RevisionSummary,
  RunReport,
  RunState,
  SignalName,
  SignalPayload,
  SignalReport,
  Stuck,
  WhyView,
} from '../model/run/index.js';
export type * from './api.js';
export { connect } from './connect.js';
export type * from './installation.js';
