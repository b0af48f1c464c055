import { clustersOf, healthFaults, KubeconfigError, targetFor } from '../../../kube/index.js';
import type { Problem } from '../../../model/core/index.js';
import { catching } from '../../../model/core/index.js';
import {
  type ExpandContext,
  type Expansion,
  type FlatItem,
  type Scope,
  scopeProblems,
} from '../../../model/input/index.js';
import { mask } from '../../../support/index.js';
import { postRendererOf } from '../program/post-renderer.js';
import { groupingOf, type HelmItem, type ReleaseSpec, releaseNameSchema } from '../schema.js';
import { passwordIn } from '../secrets.js';
import { autoInstall } from './auto-install.js';
import { Charts } from './charts.js';
import { declareRelease, type Release, thingOfRelease } from './declared.js';
import { linkByResourceType } from './resource-types.js';

export async function expand(items: FlatItem<HelmItem>[], context: ExpandContext): Promise<Expansion<ReleaseSpec>> {
  const charts = new Charts(context);
  const outcomes = await Promise.all(items.map((item) => declare(item, context, charts)));
  const problems = outcomes.filter((outcome) => 'message' in outcome);
  const declared = outcomes.filter((outcome) => 'key' in outcome);
  const records = [...context.recorded.values()].filter(({ type }) => type === 'helm');
  const releases = [...declared, ...(await autoInstall(declared, records, charts, problems))];

  for (const release of releases) problems.push(...confine(release, context.scope));

  const keys = new Set(releases.map(({ key }) => key));
  const orphans = records.filter(({ key }) => !keys.has(key));
  linkByResourceType(releases, orphans);

  const targets = await Promise.all(declared.map(({ item }) => targetFor(item.context, context)));
  return {
    things: releases.map(thingOfRelease),
    clusters: await clustersOf(targets, records, context),
    problems,
  };
}

/** Checks where the release is, and has it keep to the scope's Namespaces whenever it is rendered. */
function confine({ name: subject, spec, item }: Release, scope: Scope | undefined): Problem[] {
  if (scope?.namespaces) spec.namespaces = scope.namespaces;
  const about = { subject, at: item.specAt };
  const namespaces = new Set([spec.namespace, spec.storageNamespace ?? spec.namespace]);
  return [
    ...[...namespaces].flatMap((namespace) => scopeProblems(scope, 'namespaces', namespace, about)),
    // A post-renderer is a program, as a command item is.
    ...(item.spec.postRenderer ? scopeProblems(scope, 'types', 'command', about) : []),
  ];
}

async function declare(item: FlatItem<HelmItem>, plan: ExpandContext, charts: Charts): Promise<Release | Problem> {
  const { path, spec: source, specAt } = item;
  const target = await targetFor(item.context, plan).catch(catching(KubeconfigError));
  if (target instanceof Error) return { message: `${path}: ${target.message}`, at: [item.at] };
  const { release = path.slice(path.lastIndexOf('/') + 1), namespace = target.namespace, ignoreFields } = source;
  const [fault] = releaseNameSchema.safeParse(release).error?.issues ?? [];
  if (fault) return { message: `${path}: ${fault.message}. Rename the item, or set release`, at: [specAt] };
  const { health, setIntegers } = source;
  const [unsound] = await healthFaults(health);
  if (unsound) return { message: `${path}: ${unsound.fault}`, at: [[...specAt, 'health', ...unsound.at]] };
  const postRenderer = await postRendererOf(source);
  try {
    const chart = await charts.get(source, path);
    const { cluster, context, viaDefault } = target;
    const settings = {
      values: source.values ?? {},
      createNamespace: source.createNamespace ?? plan.createNamespace ?? false,
    };
    const spec = {
      cluster,
      context,
      namespace,
      release,
      ...settings,
      ...(source.crds && { crds: source.crds }),
      ...(ignoreFields && { ignoreFields }),
      ...(health && { health }),
      ...(setIntegers && { setIntegers }),
      ...(postRenderer && { postRenderer }),
      ...(source.wait && { wait: source.wait }),
      ...(source.storageNamespace &&
        source.storageNamespace !== namespace && { storageNamespace: source.storageNamespace }),
      ...groupingOf(source),
    };
    return declareRelease({ name: path, item, source, chart, spec, viaDefault });
  } catch (error) {
    const chart = mask(source.chart, [passwordIn(source.chart) ?? '']);
    return { message: `${path}: chart ${chart}: ${(error as Error).message}`, at: [[...specAt, 'chart']] };
  }
}
