// Decides whether a declared thing's provider is called, at the moment when its step begins.

import { type DeclaredThing, type ThingRecord, withFields } from '../core/index.js';
import type { Found } from '../input/index.js';
import type { ApplyAction, Arrival } from '../plan/index.js';
import { differentSpec, isOnlyIntent, type RecordedClaim, sameThing } from './claim.js';
import { firstRule } from './rules.js';

export interface ApplyFacts {
  declared: DeclaredThing;
  action: ApplyAction;
  /** This installation's record of the thing. Undefined if the thing is new to it. */
  record: ThingRecord | undefined;
  /** The other installations' records of the same thing. `isRunning`: a run has that installation's lease. */
  sharers: (RecordedClaim & { isRunning: boolean })[];
  /** The hash of the values that it imports, if it has imports. */
  values: string | undefined;
  /** Why an import has no value. */
  missingImport: string | undefined;
  /** The run may replace the spec that another installation gave the thing: it has `--adopt`, or is a rollback. */
  mayOverwrite: boolean;
  /** Its provider can look at the real thing, so the inventory need not be believed. */
  isObservable: boolean;
}

/** `join` and `keep` only write the record. `wait` asks again later. */
export type ApplyDecision = { action: 'apply' | 'join' | 'keep' } | { action: 'wait' | 'fail'; reason: string };

export const decideApply = firstRule<ApplyFacts, ApplyDecision>({
  importHasNoValue: ({ missingImport }) => (missingImport ? { action: 'fail', reason: missingImport } : undefined),

  // The thing is created again once that deletion has ended. A deletion that cannot end by itself is not waited for.
  beingDeletedElsewhere({ sharers }) {
    const claim = sharers.find(({ record }) => record.state === 'deleting');
    if (!claim) return undefined;
    const { installation, record, isRunning } = claim;
    const what = `the installation ${installation} is deleting it as ${record.name}`;
    if (record.stuck) {
      const advice = 'resume or skip it there, then apply again';
      return { action: 'fail', reason: `${what}, and that is stuck: ${record.stuck}; ${advice}` };
    }
    if (isRunning) return { action: 'wait', reason: what };
    return { action: 'fail', reason: `${what}, and has not finished; run that installation again first` };
  },

  sharedWithDifferentSpec(facts) {
    const [claim] = facts.sharers;
    const isRefused = claim && !facts.record && !facts.mayOverwrite && agreeing(facts).length === 0;
    return isRefused ? { action: 'fail', reason: differentSpec(claim.installation) } : undefined;
  },

  // Applying it again would run a shared command twice.
  appliedByAnotherInstallation: (facts) =>
    !facts.record && !facts.isObservable && agreeing(facts).some(isReady) ? { action: 'join' } : undefined,

  alreadyAsDeclared({ record, declared, values, action }) {
    const isCurrent = record?.state === 'ready' && record.spec === declared.spec && record.values === values;
    // A member's recorded spec is only its skeleton.
    const isMember = declared.memberOf !== undefined && !declared.role;
    return isCurrent && !isMember && (action === 'imports' || action === 'update') ? { action: 'keep' } : undefined;
  },

  needsApply: () => ({ action: 'apply' }),
});

const isReady = ({ record }: RecordedClaim): boolean => record.state === 'ready';

/** The sharers that declare the thing with the same spec and imported values. */
const agreeing = ({ sharers, declared, values }: ApplyFacts): RecordedClaim[] =>
  sharers.filter(({ record }) => sameThing(record, declared) && record.values === values);

/** Whether the step joins a thing that another installation has made. A sharer whose applies all failed may have made none. */
export const joinsMadeThing = ({ record, sharers }: ApplyFacts): boolean =>
  (!record || record.neverReady === true) && sharers.some((claim) => !isOnlyIntent(claim.record));

/** The record of a thing that is as declared. What is known of the real thing comes from its record, or a sharer's. */
export function recordOfApplied(facts: ApplyFacts, arrival: Arrival | undefined, generation: number): ThingRecord {
  const { record: own, declared, values, sharers } = facts;
  const theirs = (agreeing(facts).find(isReady) ?? sharers[0])?.record;
  const known = isOnlyIntent(own) && own?.handle === undefined ? (theirs ?? own) : (own ?? theirs);
  const { handle, uid, covers, borrowed, unready, output, latest } = known ?? {};
  const { adoptedIn, neededBy } = own ?? {};
  const kept = { handle, uid, covers, borrowed, unready, output, latest, adoptedIn, neededBy };
  const record: ThingRecord = { state: 'ready', ...declared, ...kept, values };
  if (!arrival || (own && !(arrival.adopted && isOnlyIntent(own)))) return record;
  return { ...withFound(record, arrival.found), adoptedIn: arrival.adopted && generation };
}

/** The record with what a provider has found out. A provider that reports a uid without `borrowed` owns the thing. */
export function withFound(record: ThingRecord, found: Found = {}): ThingRecord {
  const { handle = record.handle, uid = record.uid } = found;
  const borrowed = found.borrowed ?? (found.uid ? false : record.borrowed);
  const unready = found.unready ?? record.unready;
  return withFields(record, { handle, uid, borrowed: borrowed || undefined, unready: unready || undefined });
}
