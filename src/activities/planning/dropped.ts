import { type DeclaredThing, GROUP, MultiMap, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import type { Hint } from '../../model/plan/index.js';
import type { Detached, Providers } from '../../providers/contract/index.js';
import { consult, PlanningError } from './expand.js';
import { toBlob } from './specs.js';

/** The objects that releases drop, as orphans. */
export interface Dropped {
  records: ThingRecord[];
  /** All keys that were looked for, whether or not their objects exist. */
  examined: string[];
  /** The texts of the records' specs, by hash. */
  specs: Map<string, string>;
  hints: Hint[];
  notes: string[];
}

/**
 * Asks the providers of releases for a record of each dropped object, and for the deletion order among all orphans that
 * follows from the releases' contents.
 */
export async function findDropped(
  providers: Providers,
  context: ExpandContext,
  declared: DeclaredThing[],
  droppedKeys: ReadonlyMap<string, string[]>,
  undoing: string[] | undefined,
): Promise<Dropped> {
  const found: Dropped = { records: [], examined: [], specs: new Map(), hints: [], notes: [] };
  const records = [...context.recorded.values()];
  const types = new Set([...records, ...(droppedKeys.size > 0 ? declared : [])].map(({ type }) => type));
  const detaching = [...providers.values()].filter(({ type, detach }) => detach && types.has(type));
  if (detaching.length === 0) return found;

  const byKey = new Map(declared.map((thing) => [thing.key, thing]));
  const orphans = records.filter(({ key, type }) => !byKey.has(key) && type !== GROUP);
  // A dropped object gets its release's recorded settings, or the declared ones if the release is being adopted.
  const releaseOf = (key: string): DeclaredThing => (context.recorded.get(key) ?? byKey.get(key)) as DeclaredThing;
  for (const provider of detaching) {
    const dropped = [...droppedKeys]
      .map(([key, keys]) => ({ from: byKey.get(key) ?? releaseOf(key), keys }))
      .filter(({ from }) => from.type === provider.type);
    if (dropped.length + orphans.length === 0) continue;
    const problems: { message: string }[] = [];
    const detached = await consult(problems, async () => provider.detach?.({ dropped, orphans, undoing }, context));
    if (!detached) throw new PlanningError(problems[0]?.message);
    found.examined = found.examined.concat(...dropped.map(({ keys }) => keys));
    found.hints = found.hints.concat(detached.hints);
    found.notes.push(...(detached.notes ?? []));
    for (const thing of detached.things) found.records.push(toRecord(thing, releaseOf(thing.droppedBy), found.specs));
  }
  found.hints = found.hints.concat(dependantsFirst(records, found.records));
  return found;
}

function toRecord(thing: Detached['things'][number], release: DeclaredThing, specs: Map<string, string>): ThingRecord {
  const { key, type, facts, uid, handle, droppedBy, edges = [] } = thing;
  const blob = toBlob({ spec: thing.spec });
  specs.set(blob.hash, blob.text);
  // An `onOrphan` with a note was chosen by Coppice for the release as a whole, and not by a person for its objects.
  const inherited = release.note ? undefined : release.onOrphan;
  const isProtected = inherited === 'protect';
  const onOrphan = isProtected ? inherited : (thing.onOrphan ?? inherited);
  return {
    key,
    name: `${release.name}/${thing.name}`,
    type,
    edges: [...edges, ...release.edges.filter(({ inferred }) => !inferred)],
    spec: blob.hash,
    onOrphan: onOrphan === 'delete' ? undefined : onOrphan,
    note: isProtected ? undefined : thing.note,
    attempts: release.attempts,
    timeoutMs: release.timeoutMs,
    facts,
    state: 'ready',
    uid,
    handle,
    droppedBy,
  };
}

/** Whatever declares a dependency on a release depends on all of its objects, so it goes before the dropped ones. */
function dependantsFirst(records: ThingRecord[], dropped: ThingRecord[]): Hint[] {
  const byRelease = new MultiMap<string>();
  for (const { key, droppedBy = '' } of dropped) byRelease.add(droppedBy, key);
  if (byRelease.size === 0) return [];
  const waypoint = (release: string): string => `dropped by ${release}`;
  const dependants = records.flatMap(({ key: from, edges }) =>
    edges
      .filter(({ to, inferred, inner, only }) => byRelease.has(to) && !inferred && !inner && only !== 'apply')
      .map(({ to }): Hint => ({ from, to: waypoint(to), why: 'depends on its release' })),
  );
  const members = [...byRelease].flatMap(([release, keys]) =>
    keys.map((to) => ({ from: waypoint(release), to, why: '' })),
  );
  return dependants.length > 0 ? [...dependants, ...members] : [];
}
