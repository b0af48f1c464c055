export type { TemporalCalls } from './calls.js';
export { callsThrough, lazyClient, openClient } from './sdk.js';
