// The objects in releases are ordered by the same rules as plain objects (kube/order).

import {
  CRD,
  crdKey,
  DEPENDS_ON,
  type Declared,
  definedBy,
  inferOrder,
  isCrd,
  kindKey,
  namespaceKey,
  objectKey,
  objectName,
  parseDependency,
  type Resource,
  referencesOf,
} from '../../../kube/index.js';
import { at, breakCycles, EDGE_RANK, type Edge, levels, NONE, withoutNone } from '../../../model/core/index.js';
import type { Member } from './manifest.js';

/** An object, with how its kind is served if that is known. */
export type Placed = Declared & { resource?: Resource };

/** `isContainer`: it leads to the object's Namespace or CRD. */
type ObjectEdge = Edge & { isContainer?: true };

/** The edges that follow from one object's place and annotations. */
function placeEdges({ ref, object, resource }: Placed): ObjectEdge[] {
  const { cluster, group, namespace, kind } = ref;
  const edges: ObjectEdge[] = [];
  const container = { inferred: 'reference', isContainer: true } as const;
  if (namespace) edges.push({ to: namespaceKey(cluster, namespace), why: 'is in that Namespace', ...container });
  if (group.includes('.')) {
    const to = resource?.plural ? crdKey(cluster, `${resource.plural}.${group}`) : kindKey(cluster, ref);
    edges.push({ to, why: `is a ${kind}, the kind that it defines`, ...container });
  }
  for (const entry of String(object.metadata.annotations?.[DEPENDS_ON] ?? '').split(',')) {
    const target = parseDependency(entry, cluster);
    if (target) edges.push({ to: objectKey(target), inferred: 'reference', why: 'names it in depends-on' });
  }
  return edges;
}

/** The edges from a release's objects to what is not in it, one for each target. A reference wins over a guess. */
export function outsideEdges(members: Map<string, Member>): ObjectEdge[] {
  const edges = new Map<string, ObjectEdge>();
  for (const member of members.values()) {
    const references = referencesOf(member).map(({ target, link }): ObjectEdge => ({ ...link, to: objectKey(target) }));
    for (const edge of [...placeEdges(member), ...references]) {
      if (members.has(edge.to) || edges.get(edge.to)?.inferred === 'reference') continue;
      edges.set(edge.to, {
        ...edge,
        inferred: edge.inferred ?? 'reference',
        why: `has ${objectName(member.ref)}, which ${edge.why}`,
      });
    }
  }
  return [...edges.values()];
}

export interface ObjectGraph {
  /** The edges that order deletions, by the key of the object or group that they start from. */
  edges: Map<string, Edge[]>;
  groups: Set<string>;
}

/** `scope` makes the keys of the groups unique. */
export function objectGraph(scope: string, objects: Placed[]): ObjectGraph {
  const crds = new Map(
    objects.flatMap(({ key, ref, object }) => (isCrd(ref) ? [[kindKey(ref.cluster, definedBy(object)), key]] : [])),
  );
  const inferred = inferOrder(scope, [...objects, ...missingDefinitions(objects, new Set(crds.keys()))]);
  // An object whose plural is unknown names its CRD by its kind.
  const placeOf = (object: Placed): ObjectEdge[] =>
    placeEdges(object).map((edge) => ({ ...edge, to: crds.get(edge.to) ?? edge.to }));
  const forDeletion = (edges: ObjectEdge[]): Edge[] =>
    edges.flatMap(({ isContainer: _, ...edge }) => (edge.only === 'apply' ? [] : edge));
  const edges = new Map(inferred.groups.map((group) => [group.key, forDeletion(group.edges)]));
  for (const object of objects) {
    edges.set(object.key, forDeletion([...placeOf(object), ...(inferred.edges.get(object.key) ?? [])]));
  }
  return { edges, groups: new Set(inferred.groups.map(({ key }) => key)) };
}

/** RBAC rules name a kind by its plural. These stand-ins give it for kinds whose CRD is not among the objects. */
function missingDefinitions(objects: Placed[], defined: Set<string>): Declared[] {
  return objects.flatMap(({ ref, resource, context }): Declared[] => {
    const key = kindKey(ref.cluster, ref);
    if (!resource?.plural || !ref.group.includes('.') || defined.has(key)) return [];
    defined.add(key);
    const { group, kind, plural } = resource;
    const name = `${plural}.${group}`;
    const object = {
      apiVersion: `${CRD.group}/v1`,
      kind: CRD.kind,
      metadata: { name },
      spec: { group, names: { kind, plural } },
    };
    return [{ key, ref: { ...CRD, cluster: ref.cluster, namespace: '', name }, object, context }];
  });
}

/** Returns each object's wave within an uninstall: the number of objects on the longest path that leads to it. */
export function wavesWithin(objects: Placed[]): Map<string, number> {
  const { edges, groups } = objectGraph('uninstall', objects);
  const keys = [...edges.keys()];
  const nodeOf = new Map(keys.map((key, node) => [key, node]));
  const known = keys.map((key) => (edges.get(key) ?? []).filter(({ to }) => nodeOf.has(to)));
  const graph = known.map((own) => withoutNone(own.map(({ to }) => nodeOf.get(to) ?? NONE)));
  const ranksOf = (node: number): number[] => at(known, node).map(({ inferred }) => EDGE_RANK[inferred ?? 'declared']);
  const { level } = levels(
    breakCycles(graph, ranksOf, () => {}),
    (node) => !groups.has(at(keys, node)),
  );
  return new Map(keys.map((key, node) => [key, at(level, node)]));
}
