import { MultiMap, type ThingRecord } from '../../../model/core/index.js';
import type { ReleaseFacts } from '../schema.js';
import { annotationList, type Release } from './declared.js';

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
