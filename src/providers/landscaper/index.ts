import { KubeconfigError, targetFor } from '../../kube/index.js';
import { formatCount, type Problem } from '../../model/core/index.js';
import { type ExpandContext, type FlatItem, scopeProblems, subjectOf, type Thing } from '../../model/input/index.js';
import { defineProvider } from '../contract/index.js';
import { runChecks } from './checks.js';
import { type LandscaperSpec, landscaperSchema } from './spec.js';

export type { LandscaperSpec };

/**
 * The provider of Landscaper's items that deploy nothing: readiness checks, exports from live objects, and stand-ins for
 * what Coppice cannot deploy. A stand-in is a node of the graph, so `plan --from` can order it, but a run is refused.
 */
export const landscaperProvider = defineProvider<LandscaperSpec>({
  type: 'landscaper',
  schema: landscaperSchema,
  quick: true,
  apply: runChecks,
  delete: async () => 'gone',
  // `present` makes a run read the exports again, since a live value can change at any time.
  observe: async (things) =>
    things.map(({ spec, handle }) => ({ state: spec.read && handle ? 'present' : handle ? 'current' : 'unknown' })),
  async expand(items, plan) {
    const problems: Problem[] = items.flatMap(({ path, spec, specAt }) =>
      spec.unsupported ? { message: `${subjectOf(path)}: ${spec.unsupported}`, at: [specAt] } : [],
    );
    const things: Thing<LandscaperSpec>[] = [];
    for (const item of items.filter(({ spec }) => !spec.isRemark)) {
      const { path, at } = item;
      for (const namespace of namespacesRead(item.spec))
        problems.push(...scopeProblems(plan.scope, 'namespaces', namespace, { subject: subjectOf(path), at }));
      const spec = await withClusters(item, plan).catch((error: unknown) => {
        if (!(error instanceof KubeconfigError)) throw error;
        problems.push({ message: `${subjectOf(path)}: ${error.message}`, at: [at] });
        return item.spec;
      });
      things.push({ key: `landscaper:${plan.installation}/${path}`, name: path, item: path, spec, at });
    }
    const [first, ...others] = problems;
    if (!plan.offline || !first) return { things, problems };
    const more = others.length > 0 ? ` (and ${formatCount(others.length)} more)` : '';
    return { things, notes: [`an apply would refuse ${first.message}${more}`] };
  },
});

/** The empty Namespace stands for a read that may lead anywhere: by labels, by a live reference, or to a default. */
function namespacesRead({ ready = [], read = [] }: LandscaperSpec): Set<string> {
  const references = [
    ...ready.flatMap(({ resourceSelector = [], labelSelector }) => (labelSelector ? [undefined] : resourceSelector)),
    ...read.map(({ field }) => (field.fromObjectRef ? undefined : field.fromResource)),
  ];
  return new Set(references.map((reference) => reference?.namespace ?? ''));
}

/** Resolves the context of each check and each export to a cluster. */
async function withClusters(
  { spec, context: inherited }: FlatItem<LandscaperSpec>,
  plan: ExpandContext,
): Promise<LandscaperSpec> {
  const placed = async <T extends { context?: string }>(entry: T): Promise<T> => {
    const { cluster, context } = await targetFor(entry.context ?? inherited, plan);
    return { ...entry, cluster, context };
  };
  const ready = spec.ready && (await Promise.all(spec.ready.map(placed)));
  const read =
    spec.read && (await Promise.all(spec.read.map(async (each) => ({ ...each, field: await placed(each.field) }))));
  return { ...spec, ...(ready && { ready }), ...(read && { read }) };
}
