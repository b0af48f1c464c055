import { aboutMember, at, type DeclaredThing, type Explained, GROUP, type ThingRecord } from '../core/index.js';
import { type Applies, type Finding, isWrite, planApplies } from './applies.js';
import { type FirstDeletions, planFirstDeletions } from './delete-first.js';
import { type Deletions, planDeletions } from './deletions.js';
import { heldOrphans } from './held.js';
import { Inventory } from './inventory.js';
import { type Moves, moveOrders, moveRecords } from './moves.js';
import { type Hint, type OldGraph, oldGraph } from './old-graph.js';
import { freezeOrder, lastDeclaredIn, type OldOrder, stillNeeded } from './old-order.js';
import { redeclare, sameEdges } from './redeclare.js';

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
}

export interface Planned {
  applies: Applies;
  deletions: Deletions;
  /** The orphans that have to go before an apply and cannot. A plan that has any must be refused. */
  conflicts: FirstDeletions['conflicts'];
  held: Explained[];
  heldGroups: string[];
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
  const old: OldGraph =
    inventory.orphans.length > 0
      ? oldGraph(inventory, hints, { orders, generation, lastDeclared })
      : { graph: [], keys: [], names: [], reasons: [], notes: [] };

  const records: ThingRecord[] = [];
  const withOldEdges: string[] = [];
  inventory.records.forEach((record, node) => {
    const thing = inventory.declaration[node];
    const redeclared = thing ? redeclare(record, thing, lastDeclared(record.key)) : record;
    if (redeclared !== input.recorded[node]) records.push(redeclared);
    if (thing && redeclared !== record && !sameEdges(redeclared.edges, thing.edges)) withOldEdges.push(thing.key);
  });
  for (const thing of declared) {
    if (thing.type === GROUP && !inventory.nodeOf.has(thing.key)) records.push({ ...thing, state: 'ready' });
  }

  const applies = planApplies(inventory, declared, findings, isQuick);
  const deletions = planDeletions(inventory, old, held, isQuick);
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
    heldGroups: [...held.keys()].flatMap((node) => {
      const { type, key } = at(inventory.records, node);
      return type === GROUP ? [key] : [];
    }),
    notes: old.notes,
    records,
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
