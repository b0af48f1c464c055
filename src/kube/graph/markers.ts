import type { LiveHint } from '../../model/plan/index.js';
import { canonicalJson } from '../../support/index.js';
import type { Entry } from '../live/scene.js';
import type { KubeObject } from '../objects/object.js';
import { suffixedAnnotations } from '../objects/paths.js';
import { CHANGE_GROUP, CHANGE_RULE, linkChangeRules } from '../order/change-rules.js';
import { Ordering } from '../order/ordering.js';
import { linkSyncWaves, SYNC_WAVE } from '../order/sync-waves.js';

const markersOf = (object: KubeObject): [string, string][] =>
  object.metadata.annotations
    ? [SYNC_WAVE, CHANGE_GROUP, CHANGE_RULE].flatMap((key) => suffixedAnnotations(object, key))
    : [];

const markerText = (object: KubeObject): string => canonicalJson(Object.fromEntries(markersOf(object)));

/** Orders one cluster's orphans by the sync waves and change rules that were put on them after they were applied. */
export async function orderByMarkers(
  orphans: Entry[],
  lastApplied: (keys: string[]) => Promise<KubeObject[]>,
): Promise<{ hints: LiveHint[]; notes: string[] }> {
  const marked = orphans.filter(({ object }) => markersOf(object).length > 0);
  const applied = marked.length > 0 ? (await lastApplied(marked.map(({ key }) => key))).map(markerText) : [];
  if (marked.every(({ object }, index) => markerText(object) === applied[index])) return { hints: [], notes: [] };
  const ordering = new Ordering(`live ${marked[0]?.ref.cluster}`);
  const objects = orphans.map((entry) => ({ ...entry, context: '' }));
  linkChangeRules(objects, ordering);
  linkSyncWaves(objects, ordering);
  const { edges, groups, notes, problems } = ordering;
  const hints = [...edges, ...groups.map(({ key, edges }) => [key, edges] as const)].flatMap(([from, own]) =>
    own.filter(({ only }) => only !== 'apply').map(({ to, why = '' }) => ({ from, to, why })),
  );
  return { hints, notes: [...notes, ...problems.map(({ message }) => message)] };
}
