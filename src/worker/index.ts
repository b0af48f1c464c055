export type {
  Applied,
  Claim,
  Deleted,
  ExpandContext,
  Expansion,
  Found,
  Observation,
  Provider,
  Step,
  Subject,
  Thing,
  Use,
} from '../activities/providers/provider.js';
export { defineProvider, PermanentError } from '../activities/providers/provider.js';
export type { ActivityRequest } from '../model/activity-call.js';
export { createWorker } from './create-worker.js';
export type { CoppiceWorker, WorkerOptions } from './options.js';
