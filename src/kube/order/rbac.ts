import { MultiMap } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { definedBy } from '../objects/definition.js';
import { isBinding, isCrd, isCustomResource, isRole } from '../objects/kinds.js';
import { labelsOf, objectsAt } from '../objects/paths.js';
import { identitiesOf, isClusterAdmin, roleKeyOf, rulesOf, subjectsOf } from './grants.js';
import type { Link, Ordering } from './ordering.js';
import type { ResourceOf } from './resource-names.js';
import { LabelIndex } from './selectors.js';

/**
 * An operator needs one of these verbs to remove a finalizer. A workload that only reads a kind is not its operator.
 */
const MANAGING_VERBS = new Set(['*', 'update', 'patch', 'delete']);

const ANY = '*';
const ANYWHERE = 'any namespace';

/** Makes workloads depend on their bindings, and custom resources on the workloads that may be their operators. */
export function linkRbac(objects: InputObject[], resourceOf: ResourceOf, ordering: Ordering): void {
  const bindings = objects.filter(({ ref }) => isBinding(ref));
  const grants = linkAggregatedRoles(objects, ordering);
  linkPermissions(objects, bindings, ordering);
  linkOperators(objects, bindings, grants, resourceOf, ordering);
}

function linkPermissions(objects: InputObject[], bindings: InputObject[], ordering: Ordering): void {
  const bindingsOf = new MultiMap<string>();
  for (const binding of bindings) for (const subject of subjectsOf(binding)) bindingsOf.add(subject, binding.key);
  const link: Link = { inferred: 'guess', why: 'gets permissions through this binding of its ServiceAccount' };
  for (const declared of objects) {
    for (const identity of identitiesOf(declared)) {
      ordering.linkToSet(declared.key, `the bindings of ${identity}`, link, () => bindingsOf.at(identity));
    }
  }
}

/** Links each aggregated ClusterRole to its parts. Returns what each role may manage, as `resource.group`, by key. */
function linkAggregatedRoles(objects: InputObject[], ordering: Ordering): Map<string, string[]> {
  const roles = objects.filter(({ ref }) => isRole(ref));
  const grants = new Map(roles.map((role) => [role.key, managedBy(role)]));
  const clusterRoles = new LabelIndex<string>();
  for (const { key, ref, object } of roles) if (ref.kind === 'ClusterRole') clusterRoles.add('', labelsOf(object), key);
  const link: Link = { inferred: 'guess', why: 'aggregates the rules of this role' };
  for (const { key, ref, object } of roles) {
    const selectors = objectsAt(object, 'aggregationRule.clusterRoleSelectors');
    if (selectors.length === 0) continue;
    const parts = selectors.flatMap((selector) => clusterRoles.select('', selector)).filter((part) => part !== key);
    ordering.linkToSet(key, `the parts of ClusterRole ${ref.name}`, link, () => parts);
    grants.set(key, [...new Set(parts.flatMap((part) => grants.get(part) ?? []))]);
  }
  return grants;
}

const managedBy = (role: InputObject): string[] => [
  ...new Set(
    rulesOf(role)
      .filter(({ verbs, names }) => names.length === 0 && verbs.some((verb) => MANAGING_VERBS.has(verb)))
      .map(({ resource, group }) => `${resource}.${group}`),
  ),
];

const grantsOf = (binding: InputObject, grants: Map<string, string[]>): string[] =>
  isClusterAdmin(binding) ? [`${ANY}.${ANY}`] : (grants.get(roleKeyOf(binding)) ?? []);

const grantIn = (grant: string, namespace: string): string => (namespace ? `${grant} in ${namespace}` : grant);

function linkOperators(
  objects: InputObject[],
  bindings: InputObject[],
  grants: Map<string, string[]>,
  resourceOf: ResourceOf,
  ordering: Ordering,
): void {
  const workloadsOf = new MultiMap<string>();
  for (const workload of objects) {
    if (isCustomResource(workload.ref)) continue;
    for (const identity of identitiesOf(workload)) workloadsOf.add(identity, workload.key);
  }
  const holdersOf = new MultiMap<string>();
  for (const binding of bindings) {
    const subjects = subjectsOf(binding).filter((subject) => workloadsOf.has(subject));
    for (const grant of grantsOf(binding, grants)) {
      for (const scope of [grantIn(grant, binding.ref.namespace), grantIn(grant, ANYWHERE)]) {
        for (const subject of subjects) holdersOf.add(scope, subject);
      }
    }
  }

  // Only deletion is ordered: a workload that may manage a kind can still need one of its objects to become ready.
  const link: Link = { inferred: 'guess', only: 'delete', why: 'may need it as operator: its RBAC covers this kind' };
  const workloadsAs = (subject: string): string[] =>
    ordering.bundle(`the workloads of ${subject}`, link, () => workloadsOf.at(subject));
  for (const { key, ref, object } of objects) {
    // Deleting a CRD also deletes the objects that controllers made of it, whose finalizers need the operator too.
    const kind = isCrd(ref) ? definedBy(object) : isCustomResource(ref) ? ref : undefined;
    if (!kind) continue;
    const namespaces = isCrd(ref) ? [ANYWHERE] : ['', ref.namespace];
    const held = (group: string): string[] =>
      [resourceOf(kind), ANY]
        .flatMap((resource) => namespaces.map((namespace) => grantIn(`${resource}.${group}`, namespace)))
        .filter((grant) => holdersOf.has(grant));
    // A role for every group says little, so it counts only where no role names the kind's own.
    const named = held(kind.group);
    for (const grant of named.length > 0 ? named : held(ANY)) {
      ordering.linkToSet(key, `the operators of ${grant}`, link, () => holdersOf.at(grant).flatMap(workloadsAs));
    }
  }
}
