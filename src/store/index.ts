export { type Database, hasPostgresStore, openPostgres, openSqlite } from './database.js';
export { Hold, Holds, LAPSE_MS } from './holds.js';
export {
  aliases,
  type Claims,
  coverers,
  isEmpty,
  readRecords,
  readRecordsOfTypes,
  readSnapshot,
  readState,
  type Snapshot,
  type StoredClaim,
  sharers,
} from './inventory.js';
export { moveStore, requireNotMoved } from './move.js';
export { clearOutbox, failedDeliveries, type OutboxEvent, readOutbox, settleFailed } from './outbox.js';
export { Plans } from './plans.js';
export { rebuildInventory } from './projection.js';
export { type Difference, verifyInventory } from './replay.js';
export { reseal } from './reseal.js';
export { prune } from './retention.js';
export {
  leaseHolder,
  leaseLost,
  newestRun,
  OPEN_STATES,
  openRuns,
  readRun,
  releaseLease,
  requireLease,
  requireRun,
  updateRun,
} from './runs.js';
export { readStepRange, readSteps, type StepScope, type StepState, writeSteps } from './step-rows.js';
export { openStore, type Store } from './store.js';
export { StoreError } from './store-error.js';
export type { Db, RunRow } from './tables.js';
