import { type DeclaredThing, type Edge, GROUP, type Problem } from '../core/index.js';
import { didYouMean, type ExpandContext, type FlatItem, type Need, quote, subjectOf } from '../input/index.js';
import { type Declared, keyByPath } from './declared.js';
import { linkImports } from './link-imports.js';

export interface Linking {
  things: Map<string, Declared>;
  providerGroups: DeclaredThing[];
  flatItems: FlatItem[];
  context: ExpandContext;
  moves: ReadonlyMap<string, string>;
  problems: Problem[];
  hashOf(value: unknown): string;
}

/**
 * Gives each thing its edges and imports, and returns the groups. An item with several things or children gets two
 * groups: one that depends on all its members, and one through which the members depend on what the item needs.
 */
export function link(linking: Linking): DeclaredThing[] {
  const { things, providerGroups, flatItems, context } = linking;
  const members = new Map<string, Declared[]>(flatItems.map((item) => [item.path, []]));
  for (const declared of things.values()) for (const { path } of declared.owners) members.get(path)?.push(declared);

  const groups = new Map(providerGroups.map((group) => [group.key, group]));
  const wholes = new Map<string, DeclaredThing>();
  const keyOfPath = new Map<string, string>();
  for (const { path } of flatItems) {
    const inside = members.get(path) ?? [];
    const sole = inside.length === 1 && inside[0]?.item.name === path ? inside[0] : undefined;
    const key = sole?.item.key ?? keyByPath(GROUP, context.installation, path);
    keyOfPath.set(path, key);
    if (sole || path === '') continue;
    wholes.set(path, { key, name: path, type: GROUP, edges: inside.map(({ item }) => ({ to: item.key })) });
  }

  const resolve = edgeResolver(linking, groups);
  for (const { item, thing } of things.values()) item.edges = resolve(item, thing.edges);
  for (const group of providerGroups) group.edges = resolve(group, group.edges);

  // The group's key is a hash of its edges, so an orphan keeps its old dependencies when its siblings get new ones.
  const bundled = (edges: Edge[], name: string): Edge[] => {
    if (edges.length <= 1) return edges;
    const key = `${GROUP}#${context.installation}/${linking.hashOf(edges)}`;
    if (!groups.has(key)) groups.set(key, { key, name, type: GROUP, edges });
    return [{ to: key }];
  };
  const edgeFor = needResolver(linking, keyOfPath);
  const inherited = new Map<string | undefined, Edge[]>();
  for (const flat of flatItems) {
    const own = flat.needs.flatMap((need) => edgeFor(flat, need));
    let needs = [...own, ...(inherited.get(flat.parent) ?? [])];
    const whole = wholes.get(flat.path);
    if (whole) {
      needs = bundled(needs, flat.path);
      inherited.set(flat.path, needs);
      whole.edges.push(...needs);
    }
    if (flat.parent !== undefined) wholes.get(flat.parent)?.edges.push({ to: keyOfPath.get(flat.path) as string });
    for (const { item, owners } of members.get(flat.path) ?? []) {
      // Two items that declare one thing may depend on each other. As inferred edges, these cannot form a cycle error.
      const given = owners.length > 1 ? needs.map((edge): Edge => ({ ...edge, inferred: 'reference' })) : needs;
      item.edges = item.edges.concat(given);
    }
  }
  linkImports(things, members, linking.moves, linking.problems, linking.hashOf);
  return [...wholes.values(), ...groups.values()];
}

function needResolver(
  { context, moves, problems }: Linking,
  keyOfPath: Map<string, string>,
): (flat: FlatItem, need: Need) => Edge[] {
  let byName: Map<string, string> | undefined;
  const recordedAs = (path: string): string | undefined => {
    const whole = keyByPath(GROUP, context.installation, path);
    if (context.recorded.has(whole)) return whole;
    byName ??= new Map([...context.recorded.values()].flatMap((r) => (r.type === GROUP ? [] : [[r.name, r.key]])));
    const key = byName.get(path);
    return key && (moves.get(key) ?? key);
  };
  return (flat, { path, optional, why, at }) => {
    const to = keyOfPath.get(path) ?? recordedAs(path);
    if (to) return [optional || why ? { to, optional, why } : { to }];
    const fault = `it depends on ${quote(path)}, which is neither declared nor in the inventory`;
    const advice = didYouMean(path, keyOfPath.keys()) || '; declare it, or mark the dependency as optional';
    problems.push({ message: `${subjectOf(flat.path)}: ${fault}${advice}`, at: [at] });
    return [];
  };
}

/** Drops the inferred and optional edges to keys that are neither declared nor recorded. Any other is a problem. */
function edgeResolver(
  { things, context, problems }: Linking,
  groups: ReadonlyMap<string, DeclaredThing>,
): (item: DeclaredThing, edges: Edge[] | undefined) => Edge[] {
  const covered = new Set([...context.recorded.values()].flatMap(({ covers = [] }) => covers));
  const isKnown = (key: string): boolean => [things, groups, context.recorded, covered].some((keys) => keys.has(key));
  return (item, edges = []) =>
    edges.flatMap((edge): Edge[] => {
      if (isKnown(edge.to)) return [edge];
      if (edge.inferred || edge.optional) return [];
      const fault = `it depends on ${edge.to}, which is neither declared nor in the inventory`;
      const at = things.get(item.key)?.thing.at;
      problems.push({ message: `${subjectOf(item.name)}: ${fault}`, at: at && [at] });
      return [];
    });
}
