import { listedIn } from '../../../formats/common/index.js';
import { namespaceKey, releaseKey } from '../../../kube/index.js';
import type { Edge } from '../../../model/core/index.js';
import type { FlatItem, Thing } from '../../../model/input/index.js';
import { installedIn } from '../members/edges.js';
import { digestOf, groupingOf, type HelmItem, type ReleaseFacts, type ReleaseSpec } from '../schema.js';
import type { Chart, ChartSource } from './charts.js';

/** A release that the input asks for, while its edges are being worked out. */
export interface Release {
  key: string;
  name: string;
  /** The item that declares it or, for an auto-installed one, the first that asked for it. */
  item: FlatItem<HelmItem>;
  source: ChartSource;
  chart: Chart;
  spec: ReleaseSpec;
  viaDefault: boolean;
  facts: ReleaseFacts;
  edges: Edge[];
  /** For an auto-installed release: an item that asked for it has `autoInstall: keep`, so it is never uninstalled. */
  kept?: boolean;
}

type Draft = Omit<Release, 'key' | 'edges' | 'facts'>;

export function declareRelease(draft: Draft): Release {
  const { files, origin } = draft.chart;
  const spec = { ...draft.spec, ...(files && { chartFiles: files }), ...(origin && { origin }) };
  return {
    ...draft,
    key: releaseKey(spec),
    spec,
    facts: factsOf({ ...draft, spec }),
    edges: [installedIn(namespaceKey(spec.cluster, spec.namespace))],
  };
}

export const annotationList = ({ metadata }: Chart, annotation: string): string[] =>
  metadata ? listedIn(metadata, annotation) : [];

function factsOf({ spec, chart, viaDefault }: Draft): ReleaseFacts {
  const provides = annotationList(chart, 'catalog.cattle.io/provides-gvr');
  return {
    cluster: spec.cluster,
    context: spec.context,
    namespace: spec.namespace,
    release: spec.release,
    ...(spec.storageNamespace && { storageNamespace: spec.storageNamespace }),
    digest: digestOf(spec),
    ...groupingOf(spec),
    ...(viaDefault && { viaDefault }),
    ...(spec.origin && { origin: spec.origin }),
    ...(chart.metadata && { chart: chart.metadata.name, version: chart.metadata.version }),
    ...(provides.length > 0 && { provides }),
  };
}

const KEPT = 'it was auto-installed, and stays unless the item that asks for it has autoInstall: remove';

export function thingOfRelease(release: Release): Thing<ReleaseSpec> {
  const { key, name, item, spec, facts, edges, kept } = release;
  const thing = { key, name, spec, edges, facts, at: item.specAt };
  if (!spec.autoInstalled) return { ...thing, item: item.path };
  return kept ? { ...thing, onOrphan: 'abandon', note: KEPT } : thing;
}
