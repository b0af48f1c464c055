import type { FlatItem } from '../../../model/flat-item.js';
import type { ItemRecord } from '../../../model/item.js';
import type { Problem } from '../../../model/problem.js';
import { MultiMap } from '../../../support/multimap.js';
import { clustersOf, type ItemTarget, targetFor } from '../kubernetes/clusters.js';
import type { ExpandContext, Expansion } from '../provider.js';
import { autoInstall } from './auto-install.js';
import { Charts } from './charts.js';
import { namespaceKey } from './manifest.js';
import { annotationList, factsOf, type Release, releaseOf, thingOf } from './release.js';
import { type HelmSpec, type ReleaseFacts, type ReleaseHandle, type ReleaseSpec, releaseNameSchema } from './schema.js';
import { mask, passwordIn } from './secrets.js';

export async function expand(items: FlatItem<HelmSpec>[], context: ExpandContext): Promise<Expansion<ReleaseSpec>> {
  const targets = await Promise.all(items.map((item) => targetFor(item.context, context)));
  const charts = new Charts(context);
  const outcomes = await Promise.all(items.map((item, index) => declare(item, targets[index] as ItemTarget, charts)));
  const problems = outcomes.filter((outcome) => 'message' in outcome);
  const declared = outcomes.filter((outcome) => 'key' in outcome);
  const releases = [...declared, ...(await autoInstall(declared, charts, problems))];

  const keys = new Set(releases.map(({ key }) => key));
  const records = [...context.recorded.values()].filter(({ type }) => type === 'helm');
  const orphans = records.filter(({ key }) => !keys.has(key));
  linkByResourceType(releases, orphans);
  return {
    things: releases.map(thingOf),
    hints: containerHints(orphans, context),
    notes: orphans.flatMap((record) => noteOnWhatStays(record, context)),
    clusters: await clustersOf(targets, records, context),
    problems,
  };
}

async function declare(item: FlatItem<HelmSpec>, target: ItemTarget, charts: Charts): Promise<Release | Problem> {
  const { path, spec: source, specAt } = item;
  const { release = path.slice(path.lastIndexOf('/') + 1), namespace = target.namespace } = source;
  const [fault] = releaseNameSchema.safeParse(release).error?.issues ?? [];
  if (fault) return { message: `${path}: ${fault.message}. Rename the item, or set release`, at: [specAt] };
  try {
    const chart = await charts.get(source);
    const { cluster, context, viaDefault } = target;
    const settings = { values: source.values ?? {}, createNamespace: source.createNamespace ?? false };
    const spec = { cluster, context, namespace, release, ...settings };
    return releaseOf({ name: path, item, source, chart, spec, viaDefault });
  } catch (error) {
    const chart = mask(source.chart, [passwordIn(source.chart) ?? '']);
    return { message: `${path}: chart ${chart}: ${(error as Error).message}`, at: [[...specAt, 'chart']] };
  }
}

/** A chart that requires a resource type depends on the releases that provide it or, failing those, that did. */
function linkByResourceType(releases: Release[], orphans: ItemRecord[]): void {
  const index = (providers: { key: string; facts?: unknown }[]): MultiMap<string> => {
    const byType = new MultiMap<string>();
    for (const { key, facts } of providers) {
      const { cluster, provides = [] } = facts as ReleaseFacts;
      // A requirement may leave the version out.
      const types = new Set(provides.flatMap((type) => [type, type.replace(/\/.*/, '')]));
      for (const type of types) byType.add(`${cluster}/${type}`, key);
    }
    return byType;
  };
  const now = index(releases.map((release) => ({ key: release.key, facts: factsOf(release) })));
  const before = index(orphans);
  for (const release of releases) {
    for (const type of annotationList(release, 'catalog.cattle.io/requires-gvr')) {
      const wanted = `${release.spec.cluster}/${type}`;
      for (const to of now.get(wanted) ?? before.at(wanted)) {
        if (to !== release.key) release.edges.push({ to, inferred: 'reference', why: `requires ${type}` });
      }
    }
  }
}

/** What a chart renders is known only once it is installed. By then it is known whose CRDs and Namespaces it uses. */
function containerHints(orphans: ItemRecord[], { recorded }: ExpandContext): Expansion<ReleaseSpec>['hints'] {
  const coveredBy = new Map(
    [...recorded.values()].flatMap(({ key, covers = [] }) => covers.map((each) => [each, key])),
  );
  return orphans.flatMap(({ key: from, handle }) =>
    ((handle as ReleaseHandle | undefined)?.containers ?? []).flatMap((container) => {
      const to = recorded.has(container) ? container : coveredBy.get(container);
      return to && to !== from ? [{ from, to, why: 'has objects that would go with it' }] : [];
    }),
  );
}

function noteOnWhatStays(
  { name, facts, handle, onOrphan, borrowed }: ItemRecord,
  { recorded }: ExpandContext,
): string[] {
  const { cluster, namespace } = facts as ReleaseFacts;
  const { staying = [], createdNamespace } = (handle ?? {}) as ReleaseHandle;
  const leavesNamespace = createdNamespace && !recorded.has(namespaceKey(cluster, namespace));
  const left = [...(leavesNamespace ? [`Namespace/${namespace} (made by createNamespace)`] : []), ...staying];
  const isUninstalled = (onOrphan ?? 'delete') === 'delete' && !borrowed;
  return isUninstalled && left.length > 0 ? [`${name}: uninstalling it leaves ${left.join(', ')}`] : [];
}
