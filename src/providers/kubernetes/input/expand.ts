import {
  annotationWarnings,
  autoscaledKeys,
  clustersOf,
  healthFaults,
  type InputObject,
  type ItemTarget,
  type KindInfo,
  KubeconfigError,
  learnKinds,
  type ObjectSpec,
  objectKey,
  objectsOutOfScope,
  placedBy,
  refOf,
  settingsFor,
  sharedKindNames,
  targetFor,
  thingOf,
} from '../../../kube/index.js';
import { catching, groupBy, type Problem } from '../../../model/core/index.js';
import {
  type ExpandContext,
  type Expansion,
  type FlatItem,
  requireInScope,
  type Thing,
} from '../../../model/input/index.js';
import { canonicalJson } from '../../../support/index.js';
import { withHookSets } from '../hooks/link.js';
import { HOOKS_TYPE } from '../hooks/spec.js';
import { forInference, splitHooks, thingNameOf } from '../hooks/split.js';
import { withKappLabels } from '../import/kapp-labels.js';
import { withAwaited, withoutStubs } from '../kapp/awaited.js';
import { kappConfigs, withBindings, withDiffMasks, withRebaseRules } from '../kapp/config.js';
import { withNonces } from '../kapp/nonce.js';
import { versionObjects } from '../versioned/index.js';
import { createdNamespaces } from './created-namespaces.js';
import { linkObjects } from './link.js';
import { type Manifest, type ManifestsSpec, manifestsOf } from './manifests.js';
import { mutationProblems } from './mutations.js';

type Item = FlatItem<ManifestsSpec>;
type Placed = Manifest & { item: Item; target: ItemTarget };

/** Turns `kubernetes` items into things, one for each object or set of hooks, with the edges between them. */
export async function expandItems(items: Item[], plan: ExpandContext): Promise<Expansion<ObjectSpec>> {
  const problems: Problem[] = [];
  const placed = await place(items, plan, problems);
  const kinds = await learnKinds(placed, plan);
  const ambiguous = sharedKindNames(placed.map(({ object }) => object));
  const firsts = new Map<string, InputObject>();
  const repeats: InputObject[] = [];
  const all = placed.map((each) => declare(each, kinds, ambiguous.has(each.object.kind)));
  if (plan.scope) requireInScope([...problems, ...objectsOutOfScope(plan.scope, all)]);
  const { ordinary, hooks, notes } = splitHooks(withoutStubs(all, plan), plan);
  if (!plan.offline) problems.push(...mutationProblems(all));
  const configs = kappConfigs(items, problems, notes, plan.offline);
  for (const each of withNonces(ordinary, plan)) {
    const declared = withKappLabels(withBindings(each, configs.get(each.item)), plan);
    if (firsts.has(declared.key)) repeats.push(declared);
    else firsts.set(declared.key, declared);
  }

  const specs = new Map<string | undefined, ManifestsSpec>(items.map(({ path, spec }) => [path, spec]));
  const autoscaled = autoscaledKeys(firsts.values());
  const settled = [...firsts.values()].map((each) => {
    const [settings, config] = [settingsFor(each.ref, specs.get(each.item) ?? {}, autoscaled), configs.get(each.item)];
    return withDiffMasks(withRebaseRules(settings ? { ...each, settings } : each, config), config);
  });
  const versioned = await versionObjects(settled, plan);
  const members = [...plan.recorded.values()].filter(({ memberOf }) => memberOf);
  const kept = [...versioned.earlier, ...members].map(({ key }) => key);
  const inferred = await linkObjects([...versioned.declared, ...hooks.map(forInference)], kinds, kept, plan);
  const linked = withAwaited(await withHookSets(inferred, hooks, versioned.declared, items, plan), plan);
  const namespaces = await createdNamespaces([...ordinary, ...hooks], items, plan);
  const things = [
    ...namespaces,
    ...linked.things,
    ...versioned.earlier,
    ...repeatedThings(repeats, firsts, versioned.declared),
  ];
  const records = [...plan.recorded.values()].filter(
    ({ type, memberOf }) => !memberOf && (type === 'kubernetes' || type === HOOKS_TYPE),
  );
  return {
    ...linked,
    things: withProtection(things, items),
    clusters: await clustersOf([...new Set(placed.map(({ target }) => target))], records, plan),
    notes: [...annotationWarnings(all, thingNameOf), ...notes, ...(linked.notes ?? [])],
    problems: [...problems, ...versioned.problems, ...(linked.problems ?? [])],
  };
}

async function place(items: Item[], plan: ExpandContext, problems: Problem[]): Promise<Placed[]> {
  const placed: Placed[] = [];
  for (const item of items) {
    for (const { fault, at } of await healthFaults(item.spec.health))
      problems.push({ message: `${item.path}: ${fault}`, at: [[...item.specAt, 'health', ...at]] });
    const manifests = manifestsOf(item, problems);
    if (manifests.length === 0) continue;
    const target = await targetFor(item.context, plan).catch(catching(KubeconfigError));
    if (!(target instanceof Error)) for (const { object, at } of manifests) placed.push({ object, at, item, target });
    else
      problems.push(
        item.path ? { message: `${item.path}: ${target.message}`, at: [item.at] } : { message: target.message },
      );
  }
  return placed;
}

/** Settles an object's cluster, namespace and key. */
function declare(
  { object: given, at, item, target }: Placed,
  kinds: Map<string, KindInfo>,
  ambiguous: boolean,
): InputObject {
  const { cluster, context, viaDefault } = target;
  const object = placedBy(kinds, cluster, given, item.spec.namespace || target.namespace);
  const ref = refOf({ cluster, object });
  const facts = viaDefault ? { viaDefault } : undefined;
  return { key: objectKey(ref), ref, object, at, item: item.path, context, ambiguous, facts };
}

/**
 * Things for objects that are declared more than once. Each copy gets the versioned name of the first, so that planning
 * sees one key twice and can compare the two.
 */
function repeatedThings(
  repeats: InputObject[],
  firsts: Map<string, InputObject>,
  finals: InputObject[],
): Thing<ObjectSpec>[] {
  if (repeats.length === 0) return [];
  const byPlace = groupBy(finals, ({ at }) => String(at));
  return repeats.flatMap(({ key, object, at, item }) => {
    const first = firsts.get(key);
    const isSame = canonicalJson(object) === canonicalJson(first?.object);
    return byPlace
      .at(String(first?.at))
      .map((final) => thingOf({ ...final, at, item, object: isSame ? final.object : object }));
  });
}

/**
 * Lets an item's `onOrphan: protect` win over an object's keep marker, since only `protect` also holds dependencies.
 */
function withProtection(things: Thing<ObjectSpec>[], items: Item[]): Thing<ObjectSpec>[] {
  const guarded = new Set<string | undefined>(
    items.filter(({ onOrphan }) => onOrphan === 'protect').map(({ path }) => path),
  );
  return things.map((thing) => (guarded.has(thing.item) ? { ...thing, onOrphan: undefined, note: undefined } : thing));
}
