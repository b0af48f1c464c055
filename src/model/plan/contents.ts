// A release contains objects. An object that it no longer contains has either moved or is an orphan like any other.
import { contentsOf, type DeclaredThing, type Edge, MultiMap, type ThingRecord, withFields } from '../core/index.js';

/** By the key of a declared thing, the keys that it will contain. There is no entry if only its apply can tell. */
export type Contents = ReadonlyMap<string, string[]>;

/** The object `key` was part of the thing `from` and will be part of `to`. For a plain object, that is its own key. */
export interface ContentMove {
  key: string;
  from: string;
  to: string;
}

export interface ContentsDiff {
  /** By the key of a release, the objects that it drops and that nothing else declares or records. */
  dropped: MultiMap<string>;
  moves: ContentMove[];
  /** The keys that their present owner no longer declares. Another declared thing may take them without `--adopt`. */
  leaving: string[];
}

/** `found` has contents that the records do not know of, such as those of a release that is being adopted. */
export function compareContents(
  records: ThingRecord[],
  declared: DeclaredThing[],
  contents: Contents,
  found: Contents = new Map(),
): ContentsDiff {
  const diff: ContentsDiff = { dropped: new MultiMap(), moves: [], leaving: [] };
  const containers = records.filter((record) => contentsOf(record).length > 0);
  if (containers.length === 0 && contents.size === 0) return diff;

  const isDeclared = new Set(declared.map(({ key }) => key));
  const recorded = new Map(records.map((record) => [record.key, record]));
  const arriving = new Set([
    ...[...isDeclared].filter((key) => recorded.get(key)?.state !== 'ready'),
    ...[...contents].flatMap(([key, inside]) => {
      const { state, covers } = recorded.get(key) ?? {};
      const had = new Set(state === 'ready' ? covers : []);
      return inside.filter((inner) => !had.has(inner));
    }),
  ]);
  // A release whose contents are unknown is assumed to keep all that no other thing is about to take.
  const future = (key: string): string[] =>
    contents.get(key) ?? (recorded.get(key)?.covers ?? []).filter((inner) => !arriving.has(inner));
  const holders = new Map<string, string>();
  for (const key of isDeclared) for (const inner of future(key)) holders.set(inner, key);
  for (const key of isDeclared) holders.set(key, key);

  const leave = (key: string, from: string): boolean => {
    const to = holders.get(key);
    if (to) diff.moves.push({ key, from, to });
    diff.leaving.push(key);
    return to !== undefined;
  };
  for (const { key } of records) if (!isDeclared.has(key) && holders.has(key)) leave(key, key);
  for (const owner of new Set([...containers.map(({ key }) => key), ...found.keys()])) {
    const { covers = [], dropped = [] } = recorded.get(owner) ?? {};
    const kept = new Set(isDeclared.has(owner) ? future(owner) : []);
    // What an orphan still contains is deleted with it.
    const goesWithOwner = new Set(isDeclared.has(owner) ? [] : covers);
    for (const key of new Set([...covers, ...dropped, ...(found.get(owner) ?? [])])) {
      if (kept.has(key) || (goesWithOwner.has(key) && !holders.has(key))) continue;
      if (!leave(key, owner) && !recorded.has(key)) diff.dropped.add(owner, key);
    }
  }
  return diff;
}

/**
 * Adds the records of dropped objects, and takes their keys off the `dropped` lists. `examined` has all keys that were
 * looked for, including those that turned out not to exist. A record that does not change is not copied.
 */
export function withDropped(records: ThingRecord[], objects: ThingRecord[], examined: string[]): ThingRecord[] {
  if (objects.length === 0 && !records.some(({ dropped }) => dropped)) return records;
  const settled = new Set([...examined, ...records.map(({ key }) => key)]);
  return [...records.map((record) => withoutDropped(record, (key) => settled.has(key))), ...objects];
}

function withoutDropped(record: ThingRecord, isSettled: (key: string) => boolean): ThingRecord {
  if (!record.dropped?.some(isSettled)) return record;
  const dropped = record.dropped.filter((key) => !isSettled(key));
  return withFields(record, { dropped: dropped.length > 0 ? dropped : undefined });
}

/** Points each edge at the record that has its object now, since an object can move into, out of and between releases. */
export function followContents(records: ThingRecord[]): ThingRecord[] {
  const coveredBy = new MultiMap<string>();
  for (const { key, covers = [] } of records) for (const inner of covers) coveredBy.add(inner, key);
  if (coveredBy.size === 0 && !records.some(({ droppedBy }) => droppedBy)) return records;
  const recorded = new Set(records.map(({ key }) => key));

  const follow = (edge: Edge): Edge => {
    const wanted = edge.inner ?? edge.to;
    if (recorded.has(wanted)) return edge.inner ? { ...edge, to: wanted, inner: undefined } : edge;
    const [holder] = coveredBy.at(wanted);
    return !holder || coveredBy.at(wanted).includes(edge.to) ? edge : { ...edge, to: holder, inner: wanted };
  };
  return records.map((record) => {
    const edges = record.edges.map(follow);
    if (edges.every((edge, index) => edge === record.edges[index])) return record;
    return withFields(record, { edges: edges.filter(({ to }) => to !== record.key) });
  });
}

export interface Settlement {
  put: ThingRecord[];
  /** The records of objects that are now part of a declared release. */
  absorbed: ThingRecord[];
  /** The applies did not leave the contents as planned, so the deletions must be planned again. */
  needsReplan: boolean;
}

/**
 * Completes the moves once all applies are ready: an object that a declared release contains loses its own record, and
 * leaves the record of its former release. `expected` has the keys that the plan meant to be absorbed.
 */
export function settleContents(records: ThingRecord[], orphans: ReadonlySet<string>, expected: string[]): Settlement {
  const declared = records.filter(({ key }) => !orphans.has(key));
  const contained = new Set(declared.flatMap(({ covers = [] }) => covers));
  const awaited = new Set(expected);
  const absorbed = records.filter(({ key }) => awaited.has(key) && contained.has(key));
  const recorded = new Set(records.map(({ key }) => key));
  const isDeclared = (key: string): boolean =>
    contained.has(key) || (recorded.has(key) && !orphans.has(key) && !awaited.has(key));

  const put: ThingRecord[] = [];
  let needsReplan = records.some(({ key }) => (contained.has(key) ? orphans.has(key) : awaited.has(key)));
  for (const record of records) {
    let settled = withoutDropped(record, (key) => contained.has(key) || recorded.has(key));
    if (orphans.has(record.key) && record.covers?.some(isDeclared)) {
      settled = withFields(settled, { covers: record.covers.filter((key) => !isDeclared(key)) });
    }
    if (settled !== record) put.push(settled);
    if (settled.dropped) needsReplan = true;
  }
  return { put, absorbed, needsReplan };
}
