import { type Json, MultiMap, type ThingRecord } from '../../../model/core/index.js';
import { type ExpandContext, type Expansion, importsUsedIn } from '../../../model/input/index.js';
import type { Member } from '../release/manifest.js';
import { outsideEdges } from '../release/object-order.js';
import type { Need, ReleaseFacts, ReleaseHandle, ReleaseSpec } from '../schema.js';
import { annotationList, type Release } from './declared.js';

/** What a release's objects need outside it: their Namespaces and CRDs, and the objects that they name. */
export const needsOf = (members: Map<string, Member>): Need[] =>
  outsideEdges(members).map(({ to, why = '', inferred, isContainer }) => ({
    to,
    why,
    // A Namespace or a CRD needs no such protection, since it is held for as long as it contains anything.
    ...(inferred === 'reference' && !isContainer && { holds: true }),
  }));

export function uses(handle: Json): Need[] {
  const { needs = [], crds } = handle as ReleaseHandle;
  const inFolder = crds?.policy === 'skip' ? [] : (crds?.keys ?? []);
  return [...needs.filter(({ holds }) => holds), ...inFolder.map((to) => ({ to, why: 'has it in its crds/ folder' }))];
}

/**
 * Orders deletions by the needs that each release recorded at its last apply. That order stands even where the cluster
 * cannot be read while planning. An unchanged release that could not be read also gets its edges from them.
 */
export function linkByNeeds(releases: Release[], { recorded }: ExpandContext): Expansion<ReleaseSpec>['hints'] {
  const declared = new Map(releases.map((release) => [release.key, release]));
  const records = [...recorded.values()];
  const coveredBy = new Map(records.flatMap(({ key, covers = [] }) => covers.map((each) => [each, key])));
  const hints: Expansion<ReleaseSpec>['hints'] = [];
  for (const { key: from, type, facts, handle, covers = [] } of records) {
    if (type !== 'helm') continue;
    const release = declared.get(from);
    const isUnchanged =
      release &&
      !release.contents &&
      release.facts.digest === facts?.digest &&
      importsUsedIn(release.spec.values).length === 0;
    for (const key of release ? [] : covers) {
      const twin = recorded.get(key);
      // An object that an upgrade was about to drop goes back to its release, which deletes it in its proper order.
      if (twin?.droppedBy === from) hints.push({ from: key, to: from, why: 'is part of it again' });
      // Any other object with a record of its own waits, because its fate depends on that of the release.
      else if (twin) hints.push({ from, to: key, why: 'has it in its chart' });
    }
    for (const { to: needed, why, holds } of (handle as ReleaseHandle | undefined)?.needs ?? []) {
      const to = recorded.has(needed) ? needed : coveredBy.get(needed);
      if (!to || to === from) continue;
      // A declared release whose contents are known needs no hint: old-order.ts orders it object by object.
      if (!release?.contents) hints.push({ from, to, why });
      if (holds && isUnchanged) {
        release.edges.push({ to: needed, inferred: 'reference', only: 'delete', why });
      }
    }
  }
  return hints;
}

/** A chart that requires a resource type depends on the releases that provide it or, failing those, that did. */
export function linkByResourceType(releases: Release[], orphans: ThingRecord[]): void {
  const [now, before] = [byProvidedType(releases), byProvidedType(orphans)];
  for (const release of releases) {
    for (const type of annotationList(release.chart, 'catalog.cattle.io/requires-gvr')) {
      const wanted = `${release.spec.cluster}/${type}`;
      for (const to of now.get(wanted) ?? before.at(wanted)) {
        if (to !== release.key) release.edges.push({ to, inferred: 'reference', why: `requires ${type}` });
      }
    }
  }
}

function byProvidedType(providers: (Release | ThingRecord)[]): MultiMap<string> {
  const keys = new MultiMap<string>();
  for (const { key, facts } of providers) {
    const { cluster, provides = [] } = facts as ReleaseFacts;
    // A requirement may leave the version out.
    const types = new Set(provides.flatMap((type) => [type, type.replace(/\/.*/, '')]));
    for (const type of types) keys.add(`${cluster}/${type}`, key);
  }
  return keys;
}
