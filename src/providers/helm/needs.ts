import { CRD, objectKey, objectName, referencesOf } from '../../kube/index.js';
import type { Json, ThingRecord } from '../../model/core/index.js';
import { MultiMap } from '../../model/core/index.js';
import type { ExpandContext, Expansion } from '../../model/input/index.js';
import { importsUsedIn } from '../../model/input/index.js';
import { type Member, namespaceKey } from './manifest.js';
import { annotationList, type Release } from './release.js';
import type { Need, ReleaseFacts, ReleaseHandle, ReleaseSpec } from './schema.js';

/** What a release's objects need outside it: their Namespaces and CRDs, and the objects that they name. */
export function needsOf(members: Map<string, Member>, context: string): Need[] {
  const needs = new Map<string, Need>();
  const add = (need: Need): void => {
    if (!members.has(need.to) && !needs.get(need.to)?.holds) needs.set(need.to, need);
  };
  for (const { key, ref, resource, object } of members.values()) {
    const { cluster, group, namespace, kind } = ref;
    if (namespace) add({ to: namespaceKey(cluster, namespace), why: 'has objects in it' });
    if (group.includes('.')) {
      add({
        to: objectKey({ ...CRD, cluster, namespace: '', name: `${resource.plural}.${group}` }),
        why: `has a ${kind}`,
      });
    }
    for (const { target, link } of referencesOf({ key, ref, object, context })) {
      const why = `has ${objectName(ref)}, which ${link.why}`;
      add({ to: objectKey(target), why, ...(link.inferred === 'reference' && { holds: true }) });
    }
  }
  return [...needs.values()];
}

export const uses = (handle: Json): Need[] => (handle as ReleaseHandle).needs?.filter(({ holds }) => holds) ?? [];

/**
 * What a chart renders is known only once it is installed, so this works from what the last apply recorded. It orders
 * deletions, and a release that is declared as it was then holds what it refers to. For a changed one, `uses` does
 * that after its apply.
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
      release && release.facts.digest === facts?.digest && importsUsedIn(release.spec.values).length === 0;
    // An object that is an item too has its turn once it is known what has become of the release.
    for (const to of release ? [] : covers) if (recorded.has(to)) hints.push({ from, to, why: 'has it in its chart' });
    for (const { to: needed, why, holds } of (handle as ReleaseHandle | undefined)?.needs ?? []) {
      const to = recorded.has(needed) ? needed : coveredBy.get(needed);
      if (!to || to === from) continue;
      hints.push({ from, to, why });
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
