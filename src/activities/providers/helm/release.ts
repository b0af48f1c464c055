import type { Edge } from '../../../model/edge.js';
import type { FlatItem } from '../../../model/flat-item.js';
import { listedIn } from '../../../support/chart.js';
import type { Thing } from '../provider.js';
import type { Chart, ChartSource } from './charts.js';
import { namespaceKey } from './manifest.js';
import { type HelmSpec, type ReleaseFacts, type ReleaseSpec, releaseKey } from './schema.js';

/** A release that the input asks for, while its edges are being worked out. */
export interface Release {
  key: string;
  name: string;
  /** The item that declares it or, for an auto-installed one, the first that asked for it. */
  item: FlatItem<HelmSpec>;
  source: ChartSource;
  chart: Chart;
  spec: ReleaseSpec;
  viaDefault: boolean;
  edges: Edge[];
  /** For an auto-installed one: some item that asked for it wants it to outlive its users. */
  kept?: boolean;
}

type Draft = Omit<Release, 'key' | 'edges' | 'spec'> & { spec: Omit<ReleaseSpec, 'chartFiles' | 'origin'> };

export function releaseOf({ spec, ...draft }: Draft): Release {
  const { files, origin } = draft.chart;
  return {
    ...draft,
    key: releaseKey(spec),
    spec: { ...spec, ...(files && { chartFiles: files }), ...(origin && { origin }) },
    edges: [{ to: namespaceKey(spec.cluster, spec.namespace), inferred: 'reference', why: 'is installed in it' }],
  };
}

export const annotationList = ({ chart }: Release, annotation: string): string[] =>
  chart.metadata ? listedIn(chart.metadata, annotation) : [];

export function factsOf(release: Release): ReleaseFacts {
  const { spec, chart, viaDefault } = release;
  const provides = annotationList(release, 'catalog.cattle.io/provides-gvr');
  return {
    cluster: spec.cluster,
    context: spec.context,
    namespace: spec.namespace,
    release: spec.release,
    ...(viaDefault && { viaDefault }),
    ...(spec.origin && { origin: spec.origin }),
    ...(chart.metadata && { chart: chart.metadata.name, version: chart.metadata.version }),
    ...(provides.length > 0 && { provides }),
  };
}

const KEPT = 'it was auto-installed, and stays unless the item that asks for it has autoInstall: remove';

export function thingOf(release: Release): Thing<ReleaseSpec> {
  const { key, name, item, spec, edges, kept } = release;
  const thing = { key, name, spec, edges, at: item.specAt, facts: factsOf(release) };
  if (!spec.autoInstalled) return { ...thing, item: item.path };
  return kept ? { ...thing, onOrphan: 'abandon', note: KEPT } : thing;
}
