// Decides whether an orphan is deleted, held, released or abandoned, at the moment when its step begins.
// The planner has already held the orphans that the new graph needs (../plan/held.ts).
import type { ThingRecord } from '../core/index.js';
import type { RecordedClaim } from './claim.js';
import { firstRule } from './rules.js';

export interface OrphanFacts {
  /** The orphan's record. Undefined if it is no longer in the inventory. */
  record: ThingRecord | undefined;
  /** Its `onOrphan`, or the plan, says to leave the real thing in place. */
  leaveInPlace: boolean;
  /** Its item has a grace period, which it has not had yet. */
  awaitsGrace?: boolean;
  /** The shared things in the inventory that need it by another installation's declaration. */
  neededBy: ThingRecord[];
  /** The other installations' records of the same thing. */
  sharers: RecordedClaim[];
  /** The records that claim it by their `covers`. */
  coverers: RecordedClaim[];
  /** Records of the same thing under another key. */
  aliases: RecordedClaim[];
}

/** `release` drops this installation's claim, and leaves the thing to another claim. */
export type OrphanDecision =
  | { action: 'delete' | 'release'; reason?: undefined }
  | { action: 'hold'; reason: string }
  | { action: 'abandon'; reason?: string };

export const decideOrphan = firstRule<OrphanFacts, OrphanDecision>({
  forgotten: ({ record }) => (record ? undefined : { action: 'abandon', reason: 'it was forgotten' }),

  neededBySharedThing: ({ neededBy: [needer] }) =>
    needer && { action: 'hold', reason: `${needer.name} still depends on it` },

  // An orphan that another installation shares is not deleted. The last installation to drop it deletes it.
  sharedWithAnotherInstallation: ({ sharers }) => (sharers.length > 0 ? { action: 'release' } : undefined),

  partOfAnotherThing: ({ coverers }) => (coverers.length > 0 ? { action: 'release' } : undefined),

  recordedUnderAnotherKey: ({ aliases }) => (aliases.length > 0 ? { action: 'release' } : undefined),

  leftInPlace: ({ leaveInPlace }) => (leaveInPlace ? { action: 'abandon' } : undefined),

  // The plan did not retire it, since another installation shared it then.
  awaitsGrace: ({ awaitsGrace }) =>
    awaitsGrace ? { action: 'hold', reason: 'nothing shares it any more; the next run retires it' } : undefined,

  lastClaim: () => ({ action: 'delete' }),
});
