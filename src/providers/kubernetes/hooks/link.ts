import { type InputObject, isContainer } from '../../../kube/index.js';
import { type Edge, forDeletion, groupBy } from '../../../model/core/index.js';
import type { ExpandContext, Expansion, Thing } from '../../../model/input/index.js';
import { describeSet, emptiedSets, type HookedItem, type HookSet, hookedItem } from './sets.js';
import { isDeleteMoment } from './spec.js';
import type { DeclaredHook } from './split.js';

type Node = { key: string; edges?: Edge[] };

/**
 * Replaces the things of single hooks, which `linked` has only for their inferred edges, with one thing for each item
 * and moment, and orders those sets against the item's objects.
 */
export async function withHookSets<Spec>(
  linked: Expansion<Spec>,
  hooks: DeclaredHook[],
  objects: InputObject[],
  allItems: { path: string }[],
  plan: ExpandContext,
): Promise<Expansion<Spec>> {
  const itemOf = ({ item = '' }: InputObject): string => item;
  const [hooksOf, objectsOf] = [groupBy(hooks, itemOf), groupBy(objects, itemOf)];
  const items = await Promise.all([...hooksOf].map(([path, own]) => hookedItem(own, objectsOf.at(path), plan)));
  const sets = items.flatMap((item) => item.sets);
  const clusterOf = new Map(
    allItems.map(({ path }) => [path, (objectsOf.at(path)[0] ?? hooksOf.at(path)[0])?.ref.cluster]),
  );
  const emptied = emptiedSets(new Set(sets.map(({ thing }) => thing.key)), clusterOf, plan);
  if (sets.length + emptied.length === 0) return linked;

  const hookKeys = new Set(hooks.map(({ key }) => key));
  const things = linked.things.filter(({ key }) => !hookKeys.has(key));
  const groups = [...(linked.groups ?? [])];
  redirectEdges(sets, hookKeys, linked.things, [...things, ...groups]);
  const nodes = new Map<string, Node>(
    [...things, ...groups, ...sets.map(({ thing }) => thing)].map((node) => [node.key, node]),
  );
  for (const item of items) {
    groups.push({ key: item.groupKey, name: '', edges: item.objects.map(({ key }) => order(key)) });
    for (const set of item.sets) orderSet(set, item, nodes, plan);
  }
  const notes = sets.filter(({ thing }) => !plan.recorded.has(thing.key)).map(describeSet);
  // The sets name their own provider in `type`, so their specs never reach the one that `Spec` belongs to.
  const added = [...sets.map(({ thing }) => thing), ...emptied] as Thing<unknown>[] as Thing<Spec>[];
  return { ...linked, things: [...things, ...added], groups, notes: [...(linked.notes ?? []), ...notes] };
}

/** An edge that sets the order, holds nothing, and gives way if the user's own edges contradict it. */
const order = (to: string, more: Partial<Edge> = {}): Edge => ({ to, inferred: 'reference', optional: true, ...more });

/** Gives each set the edges of its hooks, and points each edge to a hook at the set that creates that hook. */
function redirectEdges(sets: HookSet[], hookKeys: Set<string>, inferred: Node[], others: Node[]): void {
  const creatorOf = new Map<string, HookSet>();
  for (const set of sets.filter(({ thing }) => !isDeleteMoment(thing.spec.moment)).reverse()) {
    for (const { key } of set.hooks) creatorOf.set(key, set);
  }
  const redirect = (edges: Edge[], from?: HookSet): Edge[] =>
    edges.flatMap((edge) => {
      if (!hookKeys.has(edge.to)) return [edge];
      const creator = creatorOf.get(edge.to);
      const { moment } = creator?.thing.spec ?? {};
      // Nothing waits for a hook that runs after the objects, and a set does not wait for a hook that it runs itself.
      if (!creator || moment === 'post-apply' || from?.hooks.some(({ key }) => key === edge.to)) return [];
      if (from && moment === 'sync' && from.thing.spec.moment !== 'sync') return [];
      return [{ ...edge, to: creator.thing.key }];
    });
  const edgesOf = new Map(inferred.filter(({ key }) => hookKeys.has(key)).map(({ key, edges = [] }) => [key, edges]));
  for (const node of others) node.edges = redirect(node.edges ?? []);
  for (const set of sets) {
    const edges = set.hooks.flatMap(({ key }) => edgesOf.get(key) ?? []);
    set.thing.edges = redirect(edges, set);
  }
}

function orderSet({ thing }: HookSet, item: HookedItem, nodes: Map<string, Node>, plan: ExpandContext): void {
  const { moment } = thing.spec;
  const edges = thing.edges ?? [];
  const setsAt = (...moments: string[]): Node[] =>
    item.sets.map((set) => set.thing).filter(({ spec }) => moments.includes(spec.moment));
  const objects = item.objects.flatMap(({ key }) => nodes.get(key) ?? []);
  /** Adds the edge to each of `dependents`, except to those that the hooks need. */
  const precede = (dependents: Node[], phase: 'apply' | 'delete', edge: Edge): void => {
    const needed = reachedFrom(thing, phase, nodes);
    for (const node of dependents) if (!needed.has(node.key)) node.edges = [...(node.edges ?? []), edge];
  };

  if (moment === 'pre-apply') {
    // As in Helm and Argo CD, the hooks see the item's objects as they were. They wait only for one that is new.
    const existing = new Set(item.objects.filter(({ ref }) => !isContainer(ref)).map(({ key }) => key));
    thing.edges = edges.filter(({ to }) => !(existing.has(to) && plan.recorded.has(to)));
    precede([...objects, ...setsAt('sync')], 'apply', order(thing.key, { why: 'follows these hooks' }));
  } else if (moment === 'post-apply') {
    thing.edges = [...edges, order(item.groupKey), ...setsAt('pre-apply', 'sync').map(({ key }) => order(key))];
  } else if (moment === 'pre-delete') {
    const others = [item.groupKey, ...setsAt('pre-apply', 'sync', 'post-apply', 'post-delete').map(({ key }) => key)];
    thing.edges = forDeletion([...edges, ...others.map((key) => order(key, { why: 'runs its hooks first' }))]);
  } else if (moment === 'post-delete') {
    thing.edges = forDeletion(edges);
    // This edge holds: while one of the item's objects has to stay, so do the hooks that clean up after all of them.
    precede(objects, 'delete', {
      to: thing.key,
      inferred: 'reference',
      only: 'delete',
      why: 'goes before these hooks',
    });
  }
}

function reachedFrom(start: Node, phase: 'apply' | 'delete', nodes: Map<string, Node>): Set<string> {
  const reached = new Set([start.key]);
  for (const key of reached) {
    for (const { to, only = phase } of nodes.get(key)?.edges ?? []) if (only === phase) reached.add(to);
  }
  return reached;
}
