import { MultiMap } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { canonicalJson } from '../../support/index.js';
import type { Connection } from '../api/connection.js';
import type { Declared } from '../objects/declared.js';
import { type KubeObject, kindName } from '../objects/object.js';
import { suffixedAnnotations } from '../objects/paths.js';
import { CHANGE_GROUP, CHANGE_RULE, linkChangeRules } from './change-rules.js';
import type { Ordering } from './ordering.js';
import { lastDeclared, type Recorded } from './recorded.js';
import { linkSyncWaves, SYNC_WAVE } from './sync-waves.js';

/** From this many objects of a kind in a namespace, one list is cheaper than a request for each. */
const LIST_FROM = 8;

const markersOf = (object: KubeObject): [string, string][] =>
  [SYNC_WAVE, CHANGE_GROUP, CHANGE_RULE].flatMap((key) => suffixedAnnotations(object, key));

const markerText = ({ object }: Declared): string => canonicalJson(Object.fromEntries(markersOf(object)));

/** Orders one cluster's orphans by the sync waves and change rules that were put on them after they were applied. */
export async function linkLiveMarkers(
  orphans: Recorded[],
  connection: Connection,
  context: ExpandContext,
  ordering: Ordering,
): Promise<void> {
  if (orphans.length < 2) return;
  const places = new MultiMap<Recorded>();
  for (const orphan of orphans) places.add(`${kindName(orphan.ref)}/${orphan.ref.namespace}`, orphan);
  // A kind that cannot be read is skipped, so that the other kinds are still ordered.
  const reads = await Promise.allSettled([...places.values()].map((place) => readLive(place, connection)));
  const live = reads.flatMap((read) => (read.status === 'fulfilled' ? read.value : []));

  const marked = live.filter(({ object }) => markersOf(object).length > 0);
  const applied = (await lastDeclared(marked, context)).map(markerText);
  if (marked.every((object, index) => markerText(object) === applied[index])) return;
  linkChangeRules(live, ordering);
  linkSyncWaves(live, ordering);
}

/** Reads the live metadata of orphans that share one kind and namespace. Leaves out those that are gone. */
async function readLive(orphans: Recorded[], connection: Connection): Promise<(Declared & Recorded)[]> {
  const [first] = orphans;
  const resource = first && (await connection.discovery.anyVersion(first.ref));
  if (!resource) return [];
  const found =
    orphans.length >= LIST_FROM
      ? await connection.list(resource, { namespace: first.ref.namespace, metadataOnly: true })
      : await Promise.all(orphans.map(({ ref }) => connection.get(resource, ref, { metadataOnly: true })));
  const byName = new Map(found.map((object) => [object?.metadata.name, object]));
  return orphans.flatMap(({ record, ref }) => {
    const object = byName.get(ref.name);
    return object ? [{ key: record.key, record, ref, object, context: ref.context }] : [];
  });
}
