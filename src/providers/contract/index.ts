export type { PlannedApply, Preflight, PreflightContext } from '../../model/input/index.js';
export { adaptProviders, ProviderError } from './adapter.js';
export type { Detached, DetachRequest, Forecast, ForecastContext } from './planning.js';
export { defineProvider, type Provider, type ProviderCore, type Providers } from './provider.js';
export type { Applied, Deleted, Observation } from './results.js';
export type { CompositeStep, CoreStep, Step, Subject, Use } from './step.js';
