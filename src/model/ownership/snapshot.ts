// The declaration that a snapshot stands for. A run that rolls itself back returns to it, and so needs no earlier input.

import {
  type DeclaredThing,
  declarationOf,
  type Explained,
  GROUP,
  headsOf,
  type ThingRecord,
  withoutMembers,
} from '../core/index.js';
import { type Arrival, type Finding, moveRecords, type Outcome } from '../plan/index.js';
import { isOnlyIntent } from './claim.js';
import { firstRule } from './rules.js';

export interface RestoreFacts {
  /** The thing's record in the snapshot from before the update. */
  before: ThingRecord;
  /** Its record now. Undefined if it has left the inventory. */
  now: ThingRecord | undefined;
  /** The outcome of its deletion in the update, if that step began. */
  outcome: Outcome | undefined;
}

/** `reclaim` restores a thing that left the inventory but still exists. `leave` keeps it as it is now. */
export interface RestoreDecision {
  action: 'restore' | 'reclaim' | 'leave' | 'ignore';
}

export const decideRestore = firstRule<RestoreFacts, RestoreDecision>({
  forgottenMeanwhile: ({ before, now, outcome }) =>
    !now && !outcome && before.type !== GROUP ? { action: 'ignore' } : undefined,

  retiredBeforeTheUpdate: ({ before }) => (before.retired ? { action: 'ignore' } : undefined),

  // A member's recorded spec has only what a deletion needs, and no head renders this one.
  droppedFromItsChart: ({ before }) => (before.memberOf ? { action: 'leave' } : undefined),

  // A thing that was dirty before the update has no state that is known to work.
  dirtyBeforeTheUpdate({ before, now }) {
    const wasTakenDown = !now || (now.state === 'deleting' && before.state !== 'deleting');
    return before.state === 'ready' || (wasTakenDown && !before.neverReady) ? undefined : { action: 'leave' };
  },

  leftInPlaceByTheUpdate: ({ now, outcome }) => (!now && outcome !== 'deleted' ? { action: 'reclaim' } : undefined),

  workedBeforeTheUpdate: () => ({ action: 'restore' }),
});

/** The update that a rollback undoes. */
export interface Update {
  generation: number;
  /** The inventory before it. */
  records: ThingRecord[];
  /** The keys of the things that it declared. */
  declaredKeys: string[];
  moves: [from: string, to: string][];
  /** The outcomes of its deletions, by key. */
  outcomes: ReadonlyMap<string, Outcome>;
}

export interface EarlierDeclaration {
  /** Without the members of units, which their heads tell again. */
  items: DeclaredThing[];
  findings: Map<string, Finding>;
  arrivals: Map<string, Arrival>;
  /** The things that the update brought into the inventory. */
  added: ThingRecord[];
  notRestored: Explained[];
}

export function declaredBefore(update: Update, present: ThingRecord[]): EarlierDeclaration {
  const earlier = new Set([...update.records.map(({ key }) => key), ...update.moves.map(([, to]) => to)]);
  const added = present.filter(({ key }) => !earlier.has(key));
  const declaration: EarlierDeclaration = {
    items: [],
    findings: new Map(),
    arrivals: new Map(),
    added,
    notRestored: [],
  };
  const movedBack = moveRecords(present, new Map(update.moves.map(([from, to]) => [to, from])));
  const current = new Map(movedBack.map((record) => [record.key, record]));
  // A record of a failed creation is not restored if the update has adopted someone else's thing in its place.
  const isGivenBack = (record: ThingRecord): boolean =>
    isOnlyIntent(record) && current.get(record.key)?.adoptedIn === update.generation;
  const heads = headsOf(update.records);
  const records = without(update.records, new Set(update.records.filter(isGivenBack).map(({ key }) => key)));
  for (const before of withoutMembers(records, heads)) {
    add(declaration, { before, now: current.get(before.key), outcome: update.outcomes.get(before.key) });
  }
  // What is new although the update did not create it, such as an imported thing, stays. An inherited record is deleted
  // as soon as no shared thing needs it, by any pass.
  const declared = new Set(update.declaredKeys);
  for (const record of added) {
    if (declared.has(record.key) || record.neededBy || record.memberOf || record.retired) continue;
    declaration.items.push(declarationOf(record));
    declaration.findings.set(record.key, 'leave');
  }
  return declaration;
}

/** The other records, without their edges to these keys, which would hold what is to be given back. */
function without(records: ThingRecord[], keys: Set<string>): ThingRecord[] {
  if (keys.size === 0) return records;
  const others = records.filter(({ key }) => !keys.has(key));
  return others.map((record) => ({ ...record, edges: record.edges.filter(({ to }) => !keys.has(to)) }));
}

function add(declaration: EarlierDeclaration, facts: RestoreFacts): void {
  const { before, now } = facts;
  const { key, name, handle, uid, borrowed } = before;
  const { action } = decideRestore(facts);
  if (action === 'restore' || action === 'reclaim') declaration.items.push(declarationOf(before));
  if (action === 'reclaim') declaration.arrivals.set(key, { found: { handle, uid, borrowed } });
  if (action !== 'leave') return;
  const isUntouched = now?.spec === before.spec;
  const reason = before.memberOf
    ? 'its chart had dropped it before this run'
    : 'its last step before this run had not finished';
  if (!isUntouched) declaration.notRestored.push({ item: name, reason });
  if (!now) return;
  declaration.items.push(declarationOf(isUntouched ? before : now));
  declaration.findings.set(key, 'leave');
}
