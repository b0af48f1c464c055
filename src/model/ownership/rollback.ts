// Decides what a rollback aims at: which things it restores, which it leaves as they are, and which it may delete.
import {
  type DeclaredThing,
  declarationOf,
  type Explained,
  GROUP,
  isAbandoned,
  type ThingRecord,
} from '../core/index.js';
import { type Finding, moveRecords, type Outcome } from '../plan/index.js';
import type { Arrival } from './apply.js';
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

  // A dropped object's recorded spec has only what a deletion needs. Applying that spec would erase the object's data.
  droppedFromItsChart: ({ before }) => (before.droppedBy ? { action: 'leave' } : undefined),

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

export interface RollbackGoal {
  /** The present inventory, in which what the rollback must not delete is marked to be abandoned. */
  records: ThingRecord[];
  /** The things that the update brought into the inventory. */
  added: ThingRecord[];
  items: DeclaredThing[];
  moves: Map<string, string>;
  /** The objects that each restored release contained. */
  contents: Map<string, string[]>;
  findings: Map<string, Finding>;
  arrivals: Map<string, Arrival>;
  /** The former records of dropped objects that the update returned to their releases. The rollback puts them back. */
  revived: ThingRecord[];
  notRestored: Explained[];
}

export function rollbackGoal(update: Update, present: ThingRecord[]): RollbackGoal {
  const earlier = new Set([...update.records.map(({ key }) => key), ...update.moves.map(([, to]) => to)]);
  const nameByFootprint = new Map(update.records.map(({ footprint, name }) => [footprint, name]));
  const adopted = new Set(present.flatMap(({ key, adoptedIn }) => (adoptedIn === update.generation ? key : [])));
  const whyNotDeleted = ({ key, footprint, droppedBy }: ThingRecord): string | undefined => {
    if (adopted.has(droppedBy ?? key)) return 'the run had adopted it';
    const twin = footprint && !earlier.has(key) && nameByFootprint.get(footprint);
    return twin ? `deleting it would delete ${twin}` : undefined;
  };
  const records = present.map((record): ThingRecord => {
    const note = whyNotDeleted(record);
    return note ? { ...record, onOrphan: 'abandon', note } : record;
  });

  const goal: RollbackGoal = {
    records,
    added: records.filter(({ key }) => !earlier.has(key)),
    items: [],
    moves: new Map(update.moves.map(([from, to]) => [to, from])),
    contents: new Map(),
    findings: new Map(),
    arrivals: new Map(),
    revived: [],
    notRestored: [],
  };
  const current = new Map(moveRecords(records, goal.moves).map((record) => [record.key, record]));
  // A record of a failed creation is not restored if the update has adopted someone else's thing in its place.
  const givenBack = new Set(
    update.records.flatMap((each) => (isOnlyIntent(each) && adopted.has(each.key) ? each.key : [])),
  );
  for (const before of without(update.records, givenBack)) {
    addToGoal(goal, { before, now: current.get(before.key), outcome: update.outcomes.get(before.key) });
  }
  const disputed = inUnfinishedThings(goal);
  for (const { name } of disputed) {
    goal.notRestored.push({ item: name, reason: 'it is also part of something whose last step had not finished' });
  }
  for (const record of new Set([...strangers(update, goal), ...disputed])) {
    goal.items.push(declarationOf(record));
    goal.findings.set(record.key, 'leave');
  }
  return goal;
}

/** The other records, without their edges to these keys, which would hold what is to be given back. */
function without(records: ThingRecord[], keys: Set<string>): ThingRecord[] {
  if (keys.size === 0) return records;
  const others = records.filter(({ key }) => !keys.has(key));
  return others.map((record) => ({ ...record, edges: record.edges.filter(({ to }) => !keys.has(to)) }));
}

/**
 * The new records of objects that an unfinished release claims too. That release gets no step, so it cannot take them
 * back, and it may never have had them. Without their records they would leak.
 */
function inUnfinishedThings({ records, added, findings }: RollbackGoal): ThingRecord[] {
  const unfinished = records.filter(({ key, state }) => findings.get(key) === 'leave' && state !== 'ready');
  const claimed = new Set(unfinished.flatMap(({ covers = [] }) => covers));
  return added.filter((record) => claimed.has(record.key) && !isAbandoned(record));
}

/** The records that are new since the snapshot although the update did not create their things, such as imported ones. */
function strangers({ declaredKeys }: Update, { added, contents }: RollbackGoal): ThingRecord[] {
  const explained = new Set([...declaredKeys, ...[...contents.values()].flat()]);
  // An inherited record is deleted as soon as no shared thing needs it, by any pass.
  const isHandled = (record: ThingRecord): boolean =>
    record.neededBy !== undefined || (record.droppedBy !== undefined && isAbandoned(record));
  return added.filter((record) => !explained.has(record.key) && !isHandled(record));
}

function addToGoal(goal: RollbackGoal, facts: RestoreFacts): void {
  const { before, outcome } = facts;
  const { key, name, handle, uid, covers, borrowed } = before;
  const { action } = decideRestore(facts);
  if (action === 'restore' || action === 'reclaim') {
    goal.items.push(declarationOf(before));
    if (covers) goal.contents.set(key, covers);
  }
  if (action === 'reclaim') goal.arrivals.set(key, { found: { handle, uid, covers, borrowed } });
  if (action !== 'leave') return;
  const isRevived = !facts.now && before.droppedBy !== undefined && outcome === 'released';
  if (isRevived) goal.revived.push(before);
  const now = isRevived ? before : facts.now;
  const isUntouched = now?.spec === before.spec;
  const reason = before.droppedBy
    ? 'its chart had dropped it before this run'
    : 'its last step before this run had not finished';
  if (!isUntouched) goal.notRestored.push({ item: name, reason });
  if (!now) return;
  goal.items.push(declarationOf(isUntouched ? before : now));
  goal.findings.set(key, 'leave');
}
