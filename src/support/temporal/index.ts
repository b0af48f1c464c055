export type { TemporalCalls } from './calls.js';
export { callsThrough, openClient } from './sdk.js';
