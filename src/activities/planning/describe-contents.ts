import type { ThingRecord } from '../../model/core/index.js';
import type { ContentMove, ContentsDiff } from '../../model/plan/index.js';
import type { ObjectChange, RunReport } from '../../model/run/index.js';
import type { Goal } from './draft.js';

/** Adds to a report what has drifted, and what happens to the objects of each release. `records` include dropped objects. */
export function describeContents(
  report: RunReport,
  goal: Goal,
  { moves }: ContentsDiff,
  records: ThingRecord[],
): RunReport {
  const { items, findings, changes = new Map<string, never[]>() } = goal;
  const recorded = new Map(records.map((record) => [record.key, record]));
  const drifted = items.flatMap(({ key, name }) => {
    const finding = findings.get(key);
    return finding === 'drifted' || (finding === 'absent' && recorded.get(key)?.state === 'ready') ? name : [];
  });
  if (changes.size === 0 && moves.length === 0) return { ...report, drifted, objects: [] };

  const names = new Map([...records, ...items].map(({ key, name }) => [key, name]));
  const objectNames = new Map([...changes.values()].flat().map(({ key, object }) => [key, object]));
  // A release's former object that has waited in the inventory as an orphan does not move when the release takes it back.
  const real = moves.filter(({ from, to }) => recorded.get(from)?.droppedBy !== to);
  const moveOf = new Map(real.map((move) => [move.key, move]));
  const nameIn = (holder: string, key: string): string =>
    holder === key ? `${names.get(key)}` : `${names.get(holder)}/${objectNames.get(key) ?? tailOf(names.get(key))}`;

  const changing = new Set([...report.create, ...report.update]);
  const listed = [...changes].filter(
    ([release, list]) => changing.has(names.get(release) as string) || list.some(({ change }) => change !== 'leave'),
  );
  const objects = listed.flatMap(([release, list]) =>
    list.flatMap(({ key, object, change, detail }): ObjectChange[] => {
      const item = names.get(release) as string;
      const move = change === 'create' || change === 'drop' ? moveOf.get(key) : undefined;
      if (move) return [{ item, object, change: 'move', detail: direction(move, release, names) }];
      // A dropped object that does not exist needs no deleting.
      return change === 'drop' && !recorded.has(key) ? [] : [{ item, object, change, ...(detail && { detail }) }];
    }),
  );
  const moved = real.map(({ key, from, to }) => ({ item: nameIn(to, key), from: nameIn(from, key) }));
  // An object that comes out of a release exists already, although it is new to the inventory.
  const arriving = new Set(real.flatMap(({ key, to }) => (key === to ? nameIn(to, key) : [])));
  return {
    ...report,
    create: report.create.filter((name) => !arriving.has(name)),
    update: [...report.update, ...report.create.filter((name) => arriving.has(name))],
    moved: [...report.moved, ...new Map(moved.map((move) => [move.item, move])).values()],
    drifted,
    objects,
  };
}

const direction = ({ from, to }: ContentMove, release: string, names: Map<string, string>): string =>
  to === release ? `from ${names.get(from)}` : `to ${names.get(to)}`;

/** The `Kind/namespace/name` at the end of a thing's name. */
const tailOf = (name = 'an object'): string => /[A-Z][^/]*(\/[^/]+){1,2}$/.exec(name)?.[0] ?? name;
