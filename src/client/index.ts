export type { OptionsInput } from '../model/options.js';
export type { Problem } from '../model/problem.js';
export type {
  Explained,
  PlanReport,
  Progress,
  RunReport,
  RunState,
  SignalReport,
  Stuck,
  Wait,
} from '../model/report.js';
export type { SignalName, SignalPayload } from '../model/signals.js';
export type { GraphView, HistoryEntry, InstallationSummary } from '../model/views.js';
export type * from './api.js';
export { connect } from './connect.js';
export {
  CoppiceError,
  InvalidInputError,
  NoRunError,
  SignalDroppedError,
  UnavailableError,
  UnknownInstallationError,
} from './errors.js';
export { readInstallation, readParameters } from './files/index.js';
