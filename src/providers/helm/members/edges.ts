// The objects of releases are ordered by the rules for plain objects (kube/order), together with those.

import {
  CRD,
  containerEdges,
  crdKey,
  dependenciesOf,
  type InputObject,
  inferOrder,
  isApiService,
  isCustomResource,
  isWebhookConfiguration,
  kindKey,
  namespaceKey,
  objectKey,
  runsToCompletion,
} from '../../../kube/index.js';
import { baseKeyOf, type Edge, forDeletion, MultiMap } from '../../../model/core/index.js';
import type { Opening } from '../../contract/index.js';
import { phasesOf } from '../record/manifest.js';
import { storageOf } from '../record/site.js';
import { type Contents, type Kinds, runsOnApply } from './declare.js';

export interface ReleaseEdges {
  /** By the key of the object, group, head or base that they start from. */
  edges: MultiMap<Edge>;
  groups: NonNullable<Opening['groups']>;
}

/** `plain` has the installation's other objects. `scope` makes the keys of the groups unique. */
export function linkReleases(scope: string, releases: Contents[], plain: InputObject[], kinds: Kinds): ReleaseEdges {
  const heads = new Map(
    releases.flatMap(({ head, ordinary, hooks }) => [...ordinary, ...hooks].map(({ key }) => [key, head])),
  );
  const objects = [
    ...new Map(
      [...releases.flatMap(({ hooks, ordinary }) => [...hooks, ...ordinary]), ...plain].map((each) => [each.key, each]),
    ).values(),
  ];
  const inferred = inferOrder(scope, [...objects, ...missingDefinitions(objects, kinds)]);
  const groups = inferred.groups.map((group) => ({ ...group, edges: group.edges.flatMap(asInferred) }));
  const providers = new Map(releases.flatMap(({ head, folderKinds }) => folderKinds.map((kind) => [kind, head])));
  const edgesOf = (declared: InputObject): Edge[] => {
    const own = inferred.edges.get(declared.key) ?? [];
    const provider = providers.get(kindKey(declared.ref.cluster, declared.ref));
    const isMember = heads.has(declared.key);
    const fromFolder: Edge[] =
      provider && provider !== heads.get(declared.key)
        ? [{ to: provider, inferred: 'guess', why: 'is of a kind in its crds/ folder' }]
        : [];
    // A plain object has its declared edges already.
    const edges = own.filter(({ to, inferred }) => inferred || isMember || heads.has(to)).flatMap(asInferred);
    return [...containerEdges(declared, kinds), ...(isMember ? dependsOn(declared) : []), ...fromFolder, ...edges];
  };
  const ends = endsOf(groups);
  const edges = new MultiMap<Edge>();
  for (const declared of plain) edges.set(declared.key, edgesOf(declared));
  for (const release of releases)
    linkUnit(release, { edgesOf, ends, isInside: ({ to }) => heads.get(to) === release.head }, edges);
  return { edges, groups };
}

interface Lookup {
  edgesOf(declared: InputObject): Edge[];
  ends(edges: Edge[]): Edge[];
  isInside(edge: Edge): boolean;
}

export const installedIn = (to: string): Edge => ({ to, inferred: 'reference', why: 'is installed in it' });

function linkUnit(release: Contents, { edgesOf, ends, isInside }: Lookup, edges: MultiMap<Edge>): void {
  const { head, spec, ordinary, hooks } = release;
  const base = baseKeyOf(head);
  const add = (from: string, more: Edge[]): void => void edges.set(from, [...edges.at(from), ...more]);
  // Helm's record and the hooks need their Namespaces to the last.
  const namespaces = [spec.namespace, storageOf(spec), ...hooks.map(({ ref }) => ref.namespace)];
  const lasting = new Set(namespaces.filter(Boolean).map((name) => namespaceKey(spec.cluster, name)));
  for (const to of lasting) {
    const edge = installedIn(to);
    add(base, [isInside(edge) ? { ...edge, only: 'delete' } : edge]);
  }
  for (const declared of ordinary) {
    const own = edgesOf(declared);
    // A plain webhook goes before the objects that it intercepts. One in a release usually comes with their operator.
    const isCaller = isWebhookConfiguration(declared.ref) || isApiService(declared.ref);
    add(declared.key, isCaller ? ends(own).filter((edge) => edge.inferred !== 'guess' || isInside(edge)) : own);
    add(declared.key, [{ to: base, optional: true, ...(lasting.has(declared.key) && { only: 'apply' }) }]);
  }
  const isOrdinary = new Set(ordinary.map(({ key }) => key));
  const hasPostDelete = hooks.some(({ object }) => phasesOf(object).includes('post-delete'));
  for (const hook of hooks) {
    const phases = phasesOf(hook.object);
    const own = ends(edgesOf(hook));
    const outside = own.filter((edge) => !isInside(edge));
    if (phases.includes('pre-delete')) add(head, forDeletion(outside));
    if (phases.includes('post-delete')) add(base, forDeletion(outside));
    if (!runsOnApply(hook) || isOrdinary.has(hook.key)) continue;
    // A hook that never runs again holds nothing.
    const isOver = phases.every((phase) => phase.endsWith('-install') || phase === 'test');
    const needs = [...outside, ...forDeletion(own.filter(isInside))].map(
      (edge): Edge => (isOver ? { ...edge, inferred: 'guess' } : edge),
    );
    // Under Helm, a post-delete hook can still use what other hooks have left.
    const outlivesBase = hasPostDelete && !isCustomResource(hook.ref) && !runsToCompletion(hook.ref);
    add(hook.key, outlivesBase ? needs.filter(({ to }) => !isOrdinary.has(to) || lasting.has(to)) : needs);
    if (outlivesBase || lasting.has(hook.key)) add(base, [{ to: hook.key, optional: true, only: 'delete' }]);
    else add(hook.key, [{ to: base, optional: true, only: 'delete' }]);
  }
}

/** Helm knows no sync waves or change rules. So in a release they order only deletions, and no cycle of them is an error. */
const asInferred = (edge: Edge): Edge[] => (edge.inferred ? [edge] : forDeletion([{ ...edge, inferred: 'reference' }]));

const dependsOn = (declared: InputObject): Edge[] =>
  dependenciesOf(declared).flatMap(({ target }) =>
    target ? { to: objectKey(target), inferred: 'reference', why: 'names it in depends-on' } : [],
  );

/** Makes a function that replaces each edge to a group by edges to its members. */
export function endsOf(groups: ReleaseEdges['groups']): (edges: Edge[]) => Edge[] {
  const byKey = new Map(groups.map(({ key, edges }) => [key, edges]));
  return (edges) => {
    const opened = new Set<string>();
    const open = (edge: Edge): Edge[] => {
      const inner = byKey.get(edge.to);
      if (!inner) return [edge];
      if (opened.has(edge.to)) return [];
      opened.add(edge.to);
      return inner.flatMap(({ to }) => open({ ...edge, to }));
    };
    return edges.flatMap(open);
  };
}

/** RBAC rules name a kind by its plural. These stand-ins give it for kinds whose CRD is not among the objects. */
function missingDefinitions(objects: InputObject[], kinds: Kinds): InputObject[] {
  const known = new Set(objects.map(({ key }) => key));
  return objects.flatMap(({ ref: { cluster, group, kind }, context }): InputObject[] => {
    const name = kinds.get(kindKey(cluster, { group, kind }))?.definition;
    if (!name || !isCustomResource({ group, kind }) || known.has(crdKey(cluster, name))) return [];
    known.add(crdKey(cluster, name));
    const spec = { group, names: { kind, plural: name.split('.', 1)[0] as string } };
    const object = { apiVersion: `${CRD.group}/v1`, kind: CRD.kind, metadata: { name }, spec };
    return [{ key: crdKey(cluster, name), ref: { ...CRD, cluster, namespace: '', name }, object, context }];
  });
}
