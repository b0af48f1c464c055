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
  /** The shared things in the inventory that need it by another installation's declaration. */
  neededBy: ThingRecord[];
  /** The other installations' records of the same thing. */
  sharers: RecordedClaim[];
  /** The things that have it inside them, such as a release. `isOrphan`: that thing is an orphan of this run too. */
  coverers: (RecordedClaim & { isOrphan: boolean })[];
  /** Records of the same thing under another key. */
  aliases: RecordedClaim[];
  /** Why a declared or held thing needs it, where that came to light only when that thing was applied. */
  usedBecause: string | undefined;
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

  // The upgrade that dropped the object failed, and now the whole release goes. Its uninstall has the proper order.
  droppedFromReleaseThatGoes({ record, coverers, leaveInPlace }) {
    const goes = coverers.some((claim) => claim.isOrphan && claim.record.key === record?.droppedBy);
    return goes && !leaveInPlace ? { action: 'release' } : undefined;
  },

  // A release whose step did not finish may never have taken the object, so leaving it to that release could leak it.
  partOfUnfinishedThing: ({ coverers }) => heldFor(coverers.find(({ record }) => record.state !== 'ready')),

  // A release that is about to be uninstalled would delete the object that is meant to stay.
  keptFromOrphanThatCoversIt: ({ coverers, leaveInPlace }) =>
    heldFor(coverers.find(({ isOrphan }) => isOrphan && leaveInPlace)),

  // An orphan that another installation shares is not deleted. The last installation to drop it deletes it.
  sharedWithAnotherInstallation: ({ sharers }) => (sharers.length > 0 ? { action: 'release' } : undefined),

  partOfAnotherThing: ({ coverers }) => (coverers.length > 0 ? { action: 'release' } : undefined),

  recordedUnderAnotherKey: ({ aliases }) => (aliases.length > 0 ? { action: 'release' } : undefined),

  leftInPlace: ({ leaveInPlace }) => (leaveInPlace ? { action: 'abandon' } : undefined),

  usedByAppliedThing: ({ usedBecause }) => (usedBecause ? { action: 'hold', reason: usedBecause } : undefined),

  lastClaim: () => ({ action: 'delete' }),
});

const heldFor = (coverer: RecordedClaim | undefined): OrphanDecision | undefined =>
  coverer && { action: 'hold', reason: `it is also part of ${coverer.record.name}` };
