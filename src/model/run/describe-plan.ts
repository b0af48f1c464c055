// Says in a report what a plan does. A unit is one item there, with its members listed under it.

import { at, type Explained, GROUP, isAbandoned, nameWithin, type Problem, type ThingRecord } from '../core/index.js';
import { subjectOf } from '../input/index.js';
import { type Goal, hasFirstDeletions, isWrite, type Planned, shownNames, wavesOf } from '../plan/index.js';
import type { InstallationState } from './events.js';
import type { ObjectChange, RunReport } from './report.js';
import { listRetired } from './retired-items.js';

type Inventory = { state: InstallationState; records: ThingRecord[] };

/** Fills the report's lists of names from the plan. */
export function describePlan(base: RunReport, inventory: Inventory, goal: Goal, planned: Planned): RunReport {
  const { deletions } = planned;
  const recorded = new Map(inventory.records.map((record) => [goal.moves.get(record.key) ?? record.key, record]));
  const abandoned = abandonedBy(planned, recorded);
  const namesIn = (waves: number[][]): string[][] => waves.map((wave) => shownNames(deletions.nodes, wave));
  const hasFirst = hasFirstDeletions(deletions.nodes);
  // The rollback of a run under way cannot be refused. Its apply fails instead.
  const conflicts = base.rollback ? [] : planned.conflicts.map((conflict) => conflictProblem(conflict, planned));
  return {
    ...base,
    ...describeApplies(goal, planned, recorded),
    abandoned: abandoned.map(({ item }) => item),
    leaves: [...(base.leaves ?? []), ...abandoned],
    notes: [
      ...base.notes,
      ...planned.notes,
      ...abandoned.map(({ item, reason }) => `${item} is left in place: ${reason}.`),
    ],
    problems: [...base.problems, ...conflicts],
    deleteFirst: hasFirst ? namesIn(wavesOf(deletions.nodes, 'first')) : [],
    isNew: !inventory.state.exists,
    waves: namesIn(hasFirst ? wavesOf(deletions.nodes, 'last') : deletions.waves),
    waits: deletions.waits,
    held: planned.held,
    ...describeRetired(goal, planned, [...recorded.values()]),
  };
}

function describeRetired(
  goal: Goal,
  planned: Planned,
  records: ThingRecord[],
): Pick<RunReport, 'retired' | 'retires' | 'returned'> {
  const retired = records.flatMap((record) =>
    planned.retired.has(record.key) ? { ...record, retired: planned.retired.get(record.key) } : [],
  );
  const earlier = records.filter((record) => record.retired);
  const wanted = new Set(earlier.length > 0 ? [...goal.items.map(({ key }) => key), ...planned.takenBack] : []);
  const back = earlier.filter(({ key }) => wanted.has(goal.moves.get(key) ?? key));
  const retires = records.some(({ key, retired }) => planned.retired.has(key) && retired?.until === undefined);
  return {
    retired: listRetired(retired, 0),
    ...(retires && { retires }),
    returned: listRetired(back, 0).map(({ item }) => item),
  };
}

type Applies = Pick<RunReport, 'create' | 'update' | 'adopt' | 'moved' | 'drifted' | 'objects' | 'unchanged'>;

function describeApplies(goal: Goal, { applies, deletions }: Planned, recorded: Map<string, ThingRecord>): Applies {
  const report = {
    create: [],
    update: [],
    adopt: [],
    moved: [],
    drifted: [],
    objects: [],
    unchanged: 0,
  } as Required<Applies>;
  const actions = new Map(applies.items.map((place, node) => [at(goal.items, place).key, applies.actions[node]]));
  const declared = new Map(goal.items.map((item) => [item.key, item]));
  const nameOf = (key: string): string | undefined => (declared.get(key) ?? recorded.get(key))?.name;
  const list = (head: string, member: string, change: ObjectChange['change'], detail?: string): void => {
    const item = nameOf(head) as string;
    report.objects.push({ item, object: nameWithin(item, member), change, ...(detail && { detail }) });
  };
  const hasDrifted = (key: string): boolean => {
    const finding = goal.findings.get(key);
    return finding === 'drifted' || (finding === 'absent' && recorded.get(key)?.state === 'ready');
  };
  const driftedHeads = new Set(
    goal.items.flatMap(({ key, memberOf }) => (memberOf && hasDrifted(key) ? memberOf : [])),
  );
  for (const { key, name, type, memberOf, role } of goal.items) {
    if (type === GROUP || role === 'base') continue;
    const [action, before, adopted] = [actions.get(key), recorded.get(key), goal.arrivals.get(key)?.adopted];
    const hasMoved = before !== undefined && before.memberOf !== memberOf;
    if (before && before.name !== name && (hasMoved || !memberOf)) report.moved.push({ item: name, from: before.name });
    if (hasMoved && before.memberOf && declared.has(before.memberOf)) {
      list(before.memberOf, before.name, 'move', `to ${nameOf(memberOf ?? key)}`);
    }
    if (adopted && !(memberOf && goal.arrivals.get(memberOf)?.adopted)) report.adopt.push(name);
    if (!memberOf) {
      if (hasDrifted(key) || driftedHeads.has(key)) report.drifted.push(name);
      if (action === 'update' || action === 'repair' || adopted) report.update.push(name);
      else if (action === 'create') report.create.push(name);
      else report.unchanged++;
    } else if (hasMoved) list(memberOf, name, 'move', `from ${nameOf(before.memberOf ?? key) ?? before.name}`);
    else if (hasDrifted(key))
      list(memberOf, name, 'repair', `${action === 'create' ? 'deleted' : 'changed'} in the cluster`);
    else if (isWrite(action))
      list(memberOf, name, action === 'create' && !goal.arrivals.has(key) ? 'create' : 'update');
  }
  for (const key of deletions.keys) {
    const { name = '', memberOf } = recorded.get(key) ?? {};
    if (memberOf && isWrite(actions.get(memberOf))) list(memberOf, name, 'drop');
  }
  for (const [head, changes] of goal.changes ?? []) {
    if (isWrite(actions.get(head)))
      for (const { object, change, detail } of changes) list(head, object, change, detail);
  }
  return report;
}

/** The orphans that are left in place. A unit that is left stands for its members. */
function abandonedBy({ deletions: { nodes, keys } }: Planned, recorded: Map<string, ThingRecord>): Explained[] {
  const units = new Set(nodes.flatMap(({ name, kind, unit }) => (kind === 'abandon' && name === unit ? unit : [])));
  const entries = new Map<string, Explained>();
  nodes.forEach(({ name, kind, unit = '' }, node) => {
    const record = recorded.get(at(keys, node));
    if (!record || kind !== 'abandon' || !isAbandoned(record) || (units.has(unit) && name !== unit)) return;
    const reason = record.note ?? (record.borrowed ? 'it existed before Coppice used it' : 'its onOrphan is abandon');
    if (!entries.has(name)) entries.set(name, { item: name, reason });
  });
  return [...entries.values()];
}

const FOR_ITS_DATA = 'it is kept for its data; pass --grace 0, or run "coppice expire --now" if it is retired already';

function conflictProblem({ orphan, waiting }: Planned['conflicts'][number], { held }: Planned): Problem {
  const reason = held.find(({ item }) => item === orphan)?.reason ?? FOR_ITS_DATA;
  return {
    code: 'apply-refused',
    message: `${subjectOf(waiting)}: ${orphan} has to be deleted first, but is held: ${reason}`,
  };
}

/** The report of a replan, with the applies of the passes that it continues. */
export function withEarlierApplies(report: RunReport, earlier: RunReport): RunReport {
  const union = <T>(first: T[] = [], second: T[] = []): T[] => [
    ...new Map([...first, ...second].map((entry) => [JSON.stringify(entry), entry])).values(),
  ];
  const create = union(earlier.create, report.create);
  const created = new Set(create);
  const update = union(earlier.update, report.update).filter((name) => !created.has(name));
  const things = report.create.length + report.update.length + report.unchanged;
  // What this plan says of a unit's members replaces what an earlier one had expected.
  const replanned = new Set(report.objects?.map(({ item }) => item));
  return {
    ...report,
    create,
    update,
    unchanged: things - create.length - update.length,
    isNew: earlier.isNew,
    returned: union(earlier.returned, report.returned),
    adopt: union(earlier.adopt, report.adopt),
    moved: union(earlier.moved, report.moved),
    replace: union(earlier.replace, report.replace),
    drifted: union(earlier.drifted, report.drifted),
    objects: union(
      earlier.objects?.filter(({ item }) => !replanned.has(item)),
      report.objects,
    ),
    notes: union(report.notes),
    deleteFirst: [...(earlier.deleteFirst ?? []), ...(report.deleteFirst ?? [])],
  };
}
