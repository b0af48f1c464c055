// A revision notes the remote charts that it had, so that a run which takes items from it asks no repository.

import type { Json } from '../../model/core/index.js';
import { type ExpandContext, isChosen } from '../../model/input/index.js';
import type { Goal } from '../../model/plan/index.js';
import type { RevisionFacts } from '../../model/run/index.js';
import type { Store } from '../../store/index.js';
import type { Input } from './input.js';
import { storedSpec } from './specs.js';

export function chartsIn({ items }: Goal): Pick<RevisionFacts, 'chartVersions' | 'chartSpecs'> {
  const remote = items.filter(({ facts, memberOf }) => facts?.origin && facts.version && !memberOf);
  if (remote.length === 0) return {};
  const [chartVersions, chartSpecs]: [Record<string, string>, Record<string, string>] = [{}, {}];
  for (const { name, facts, spec = '' } of remote) {
    const [origin, version] = [String(facts?.origin), String(facts?.version)];
    // After a run with `only`, two releases may have different versions of one range.
    const key = (chartVersions[origin] ?? version) === version ? origin : `${origin} ${name}`;
    chartVersions[key] = version;
    chartSpecs[key] = spec;
  }
  return { chartVersions, chartSpecs };
}

export function earlierCharts(store: Store, { origin: from, kept }: Input): ExpandContext['earlierChart'] {
  const isFromRevision = from?.chartVersions !== undefined;
  const { chartVersions = {}, chartSpecs = {} } = (isFromRevision ? from : kept) ?? {};
  const specs = new Map<string, Promise<Json | undefined>>();
  return async (origin, item) => {
    if (!isFromRevision && isChosen(kept?.only ?? [], item)) return {};
    const key = Object.hasOwn(chartVersions, `${origin} ${item}`) ? `${origin} ${item}` : origin;
    if (!specs.has(key)) specs.set(key, storedSpec(store, chartSpecs[key]));
    return { version: chartVersions[key], spec: await specs.get(key) };
  };
}
