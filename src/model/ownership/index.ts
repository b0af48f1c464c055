export { type ApplyFacts, type Arrival, decideApply, recordOfApplied, withFound } from './apply.js';
export { describeClaim, differentSpec, type RecordedClaim, sameThing } from './claim.js';
export { decideOrphan } from './delete.js';
export { rollbackGoal } from './rollback.js';
