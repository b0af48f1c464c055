export { type ApplyFacts, type Arrival, decideApply, joinsMadeThing, recordOfApplied, withFound } from './apply.js';
export { describeClaim, differentSpec, isOnlyIntent, isRecordOf, type RecordedClaim, sameThing } from './claim.js';
export { decideOrphan } from './delete.js';
export { rollbackGoal } from './rollback.js';
