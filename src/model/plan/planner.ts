import {
  aboutMember,
  at,
  type DeclaredThing,
  type Explained,
  GROUP,
  type Retirement,
  type ThingRecord,
} from '../core/index.js';
import { type Applies, type Finding, isWrite, planApplies } from './applies.js';
import { type FirstDeletions, planFirstDeletions } from './delete-first.js';
import { type Deletions, planDeletions } from './deletions.js';
import { heldOrphans } from './held.js';
import { Inventory } from './inventory.js';
import { type Moves, moveOrders, moveRecords } from './moves.js';
import { type Hint, type OldGraph, oldGraph } from './old-graph.js';
import { freezeOrder, lastDeclaredIn, type OldOrder, stillNeeded } from './old-order.js';
import { redeclare, sameEdges } from './redeclare.js';
import { markedAs, type Retired, type Retiring, retiredOrphans } from './retired.js';

export interface PlannerInput {
  /** The number of this plan. It is one more than that of the installation's last committed plan. */
  generation: number;
  recorded: ThingRecord[];
  oldOrders: OldOrder[];
  declared: DeclaredThing[];
  isQuick(type: string): boolean;
  moves?: Moves;
  findings?: ReadonlyMap<string, Finding>;
  hints?: Hint[];

  /** By key, why a provider expects that an orphan cannot be deleted safely. */
  forecastHolds?: ReadonlyMap<string, string>;
  /** The update returns to an earlier declaration. */
  isRollback?: boolean;
  /** Left out, no orphan is retired. */
  retiring?: Retiring;
}

export interface Planned {
  applies: Applies;
  deletions: Deletions;
  /** The orphans that have to go before an apply and cannot. A plan that has any must be refused. */
  conflicts: FirstDeletions['conflicts'];
  held: Explained[];
  heldGroups: string[];
  /** By key, the orphans that are held until a date. `held` has none of them. */
  retired: Map<string, Retirement & { until: number }>;
  /** The keys of the retired things whose owners are declared again. Their records go once the applies are ready. */
  takenBack: string[];
  notes: string[];
  /** The records that a commit of this plan writes before any step, and the old orders that replace the stored ones. */
  records: ThingRecord[];
  oldOrders: OldOrder[];
  /** Declared things that keep edges of an earlier generation until the applies are ready. */
  withOldEdges: string[];
}

/** Decides what an update does, and in which order. Pure, and linear in items plus edges. */
export function plan(input: PlannerInput): Planned {
  const { generation, isQuick, moves = new Map(), hints = [], declared, findings = new Map() } = input;
  const recorded = moveRecords(input.recorded, moves);
  const inventory = new Inventory(recorded, declared);
  const allOrders = moveOrders(input.oldOrders, moves);
  const lastDeclared = lastDeclaredIn(allOrders, generation);
  const orders = stillNeeded(allOrders, (key) => inventory.orphanOf(key) !== undefined);
  const held = heldOrphans(inventory, declared, input.forecastHolds);
  const { dates, takenBack }: Retired = input.retiring
    ? retiredOrphans(inventory, declared, held, input.retiring)
    : { dates: new Map(), takenBack: [] };
  const isBack = new Set(takenBack);
  const staying = new Set([...held.keys(), ...dates.keys(), ...takenBack]);
  const recordAt = (node: number): ThingRecord => at(inventory.records, node);
  const old: OldGraph =
    inventory.orphans.length > 0
      ? oldGraph(inventory, hints, { orders, generation, lastDeclared })
      : { graph: [], keys: [], names: [], reasons: [], notes: [] };

  const records: ThingRecord[] = [];
  const withOldEdges: string[] = [];
  inventory.records.forEach((record, node) => {
    const thing = inventory.declaration[node];
    const redeclared = thing
      ? redeclare(record, thing, lastDeclared(record.key))
      : markedAs(record, dates.get(node), held.has(node) || isBack.has(node));
    if (redeclared !== input.recorded[node]) records.push(redeclared);
    if (thing && redeclared !== record && !sameEdges(redeclared.edges, thing.edges)) withOldEdges.push(thing.key);
  });
  for (const thing of declared) {
    if (thing.type === GROUP && !inventory.nodeOf.has(thing.key)) records.push({ ...thing, state: 'ready' });
  }

  const applies = planApplies(inventory, declared, findings, isQuick);
  const deletions = planDeletions(inventory, old, staying, isQuick);
  const written = applies.items.flatMap((place, node) => (isWrite(applies.actions[node]) ? at(declared, place) : []));
  const { nodes, conflicts } = planFirstDeletions(deletions, inventory.records, {
    applied: written,

    isRollback: input.isRollback === true,
  });
  return {
    applies,
    deletions: { ...deletions, nodes },
    conflicts,
    held: explainHolds(inventory, held),
    heldGroups: [...staying].map(recordAt).flatMap(({ type, key }) => (type === GROUP ? key : [])),
    retired: new Map(
      [...dates].flatMap(([node, date]) => (recordAt(node).type === GROUP ? [] : [[recordAt(node).key, date]])),
    ),
    takenBack: takenBack.map((node) => recordAt(node).key),
    notes: old.notes,
    records,
    // A retired orphan counts as due here, so that its expiry still has the old order.
    oldOrders: [...orders, ...orderOfNewOrphans(inventory, old, held, orders, generation)],
    withOldEdges,
  };
}

/** One entry for each held orphan, and for each held unit its first cause. */
function explainHolds(inventory: Inventory, held: ReadonlyMap<number, string>): Explained[] {
  const entries = new Map<ThingRecord, Explained>();
  for (const [node, reason] of held) {
    const record = at(inventory.records, node);
    const unit = inventory.unitOf(record);
    const shown = unit && held.has(inventory.nodeOf.get(unit.key) as number) ? unit : record;
    if (record.type === GROUP || entries.has(shown)) continue;
    // A protected unit is held as a whole, and not for the sake of its first member.
    const cause = shown.onOrphan === 'protect' ? shown : record;
    entries.set(shown, { item: shown.name, reason: aboutMember(shown.name, cause.name, reason) });
  }
  return [...entries.values()];
}

function orderOfNewOrphans(
  inventory: Inventory,
  old: OldGraph,
  held: ReadonlyMap<number, string>,
  orders: OldOrder[],
  generation: number,
): OldOrder[] {
  const keysOf = (list: 'due' | 'held'): Set<string> =>
    new Set(orders.flatMap((order) => order[list].map((node) => at(order.keys, node))));
  const [wasDue, wasHeld] = [keysOf('due'), keysOf('held')];
  const { keys } = old;
  const fresh = inventory.orphans.filter(
    (node) => at(inventory.records, node).type !== GROUP && !wasDue.has(at(keys, node)),
  );
  const due = fresh.filter((node) => !held.has(node));
  const newlyHeld = fresh.filter((node) => held.has(node) && !wasHeld.has(at(keys, node)));
  if (due.length + newlyHeld.length === 0) return [];
  return [freezeOrder(generation, keys, old.graph, due, newlyHeld)];
}
