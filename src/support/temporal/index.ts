export type { TemporalCalls } from './calls.js';
export { callsThrough, openTemporal } from './sdk.js';
