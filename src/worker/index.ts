export { PermanentError } from '../model/core/index.js';
export type { Claim, ExpandContext, Expansion, Found, Thing } from '../model/input/index.js';
export type { ActivityRequest } from '../model/run/index.js';
export type {
  Applied,
  CoreStep,
  Deleted,
  Observation,
  Provider,
  ProviderCore,
  Step,
  Subject,
} from '../providers/contract/index.js';
export { defineProvider } from '../providers/contract/index.js';
export { createWorker } from './create-worker.js';
export type { CoppiceWorker, WorkerOptions } from './options.js';
