import { type WantedChart, wantedCharts } from '../../../formats/common/index.js';
import { isJsonObject, type JsonObject, MultiMap, type Problem, type ThingRecord } from '../../../model/core/index.js';
import { importsUsedIn } from '../../../model/input/index.js';
import { namespaceSchema, releaseName, releaseNameSchema } from '../schema.js';
import { type Charts, siblingOf } from './charts.js';
import { declareRelease, type Release } from './declared.js';

const ADVICE = 'Declare it as an item of its own, or set autoInstall: skip';

/**
 * The releases that `catalog.cattle.io/auto-install` adds to the declared ones, which get edges to them. A declared
 * release of the wanted chart serves in place of an added one.
 */
export async function autoInstall(
  declared: Release[],
  records: ThingRecord[],
  charts: Charts,
  problems: Problem[],
): Promise<Release[]> {
  const byKey = new Map(declared.map((release) => [release.key, release]));
  const byChart = new MultiMap<Release>();
  for (const release of declared) byChart.add(`${release.spec.cluster}/${release.chart.metadata?.name}`, release);
  const deletable = records.filter(({ onOrphan }) => onOrphan !== 'abandon');
  const recordedByChart = new Map(
    deletable.map((record) => [`${record.facts?.cluster}/${record.facts?.chart}`, record]),
  );
  const byName = new Map(declared.map((release) => [release.name, release]));
  const all = [...declared];

  async function provide(parent: Release, wanted: WantedChart): Promise<{ key: string } | undefined> {
    const chart = `${parent.spec.cluster}/${wanted.name}`;
    const ofChart = byChart.at(chart);
    const explicit = ofChart.find(({ spec }) => spec.namespace === parent.spec.namespace) ?? ofChart[0];
    if (explicit) return explicit;
    // Turning auto-install off must not take the chart away from a release that still needs it.
    if (parent.item.spec.autoInstall === 'skip') return recordedByChart.get(chart);

    const release = await dependencyOf(parent, wanted, charts);
    const known = byKey.get(release.key);
    if (!known) {
      if (byName.has(release.name)) release.name = `auto-install/${release.spec.namespace}/${release.name}`;
      // The auto-installed release waits for its parent's dependencies, since one of them may create the Namespace.
      for (const { key: to } of parent.item.needs.flatMap(({ path }) => byName.get(path) ?? [])) {
        release.edges.push({ to, inferred: 'guess', only: 'apply', why: `${parent.name} depends on it` });
      }
      byName.set(release.name, release);
      byKey.set(release.key, release);
      all.push(release);
      return release;
    }
    if (known.spec.autoInstalled) join(known, release);
    return known;
  }

  // The list grows on the way, since an auto-installed chart may ask for others.
  for (const parent of all) {
    const complain = (message: string): number =>
      problems.push({ message: `${parent.item.path}: ${message}`, at: [[...parent.item.specAt, 'chart']] });
    const { metadata } = parent.chart;
    try {
      for (const wanted of metadata ? wantedCharts(metadata) : []) {
        const release = await provide(parent, wanted).catch((error: Error) => {
          complain(`chart ${metadata?.name} auto-installs ${wanted.name}, but ${error.message}. ${ADVICE}`);
        });
        if (release && release.key !== parent.key) {
          parent.edges.push({ to: release.key, inferred: 'reference', why: 'names it under auto-install' });
        }
      }
    } catch (error) {
      if (parent.item.spec.autoInstall !== 'skip') complain(`chart ${metadata?.name}: ${(error as Error).message}`);
    }
  }
  return all.slice(declared.length);
}

async function dependencyOf(parent: Release, wanted: WantedChart, charts: Charts): Promise<Release> {
  const source = siblingOf(parent.source, wanted);
  const chart = await charts.get(source, parent.item.path);
  const { version = '', annotations = {} } = chart.metadata ?? {};
  if (wanted.version && plain(wanted.version) !== plain(version)) {
    throw new Error(`it wants version ${wanted.version} and the chart has ${version}`);
  }
  const release = annotations['catalog.cattle.io/release-name'] ?? wanted.name;
  const isCertified = annotations['catalog.cattle.io/certified'] === 'rancher';
  const namespace = (isCertified && annotations['catalog.cattle.io/namespace']) || parent.spec.namespace;
  if (!releaseNameSchema.safeParse(release).success || !namespaceSchema.safeParse(namespace).success) {
    throw new Error(`${namespace}/${release} is not a legal namespace and name for a release`);
  }
  const { cluster, context, values } = parent.spec;
  const createNamespace = parent.spec.createNamespace || namespace !== parent.spec.namespace;
  return declareRelease({
    name: release,
    item: parent.item,
    source,
    chart,
    viaDefault: parent.viaDefault,
    // A parent that is abandoned stays in the cluster, and still needs the auto-installed release.
    kept: parent.kept ?? (parent.item.spec.autoInstall !== 'remove' || parent.item.onOrphan === 'abandon'),
    spec: { cluster, context, namespace, release, values: globalsOf(values), createNamespace, autoInstalled: true },
  });
}

const plain = (version: string): string => version.toLowerCase().replace(/^v/, '');

/** The release belongs to no item, so it has no imports, and a value that uses one is left out. */
function globalsOf({ global }: JsonObject): JsonObject {
  const entries = Object.entries(isJsonObject(global) ? global : {});
  const known = entries.filter((entry) => importsUsedIn(entry).length === 0);
  return known.length > 0 ? { global: Object.fromEntries(known) } : {};
}

function join(known: Release, again: Release): void {
  if (known.facts.digest !== again.facts.digest) {
    throw new Error(`${known.item.path} asks for ${releaseName(known.spec)} with another chart or other global values`);
  }
  known.kept ||= again.kept;
  known.spec.createNamespace ||= again.spec.createNamespace;
}
