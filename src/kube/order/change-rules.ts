import { MultiMap } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { definedBy } from '../objects/definition.js';
import { isBinding, isCrd, isNamespace, isRole } from '../objects/kinds.js';
import { type KubeObject, kindName } from '../objects/object.js';
import { annotationsOf, suffixedAnnotations } from '../objects/paths.js';
import { annotationProblem } from './annotation-problem.js';
import { type Link, Ordering } from './ordering.js';

export const CHANGE_GROUP = 'kapp.k14s.io/change-group';
export const CHANGE_RULE = 'kapp.k14s.io/change-rule';

const RULE = /^(upsert|delete) (before|after) (upserting|deleting) (\S+)$/;
const QUALIFIED_NAME = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;

/** One change rule, with the keys of all objects that carry it. */
interface Rule {
  text: string;
  group: string;
  only: 'apply' | 'delete';
  /** True if the rule's objects depend on the group, false if the group depends on them. */
  needsGroup: boolean;
  /** The rule orders an apply against a deletion. */
  isAcrossPhases: boolean;
  /** Its edges are dropped if they would close a cycle, as those of kapp's `ignoreIfCyclical` are. */
  givesWay: boolean;
  keys: string[];
}

/**
 * Adds the edges for kapp's change groups and rules. As in kapp, a rule orders either applies or deletions, never both.
 */
export function linkChangeRules(objects: InputObject[], ordering: Ordering): void {
  const members = new MultiMap<string>();
  for (const declared of objects) for (const group of groupsOf(declared, ordering)) members.add(group, declared.key);
  const rules = rulesOf(objects, ordering);
  if (rules.length === 0) return;
  for (const declared of objects) for (const group of defaultGroupsOf(declared)) members.add(group, declared.key);

  for (const { text, group, only, needsGroup, isAcrossPhases, givesWay, keys } of rules) {
    if (isAcrossPhases) continue;
    const link: Link = { optional: true, only, why: `change rule "${text}"`, ...(givesWay && { inferred: 'guess' }) };
    const [dependents, needed] = needsGroup ? [keys, members.at(group)] : [members.at(group), keys];
    const name = needsGroup ? `change group ${group}` : `the objects with change rule "${text}"`;
    // An object may be in the group that its own rule names. It is linked directly, so that it does not depend on
    // itself. Two such objects really form a cycle.
    const isNeeded = new Set(needed);
    const onBothSides = new Set(dependents.filter((key) => isNeeded.has(key)));
    for (const key of dependents) {
      if (onBothSides.size === 1 && onBothSides.has(key)) ordering.link(key, needed, link);
      else ordering.linkToSet(key, name, link, () => needed);
    }
  }
}

export const hasChangeAnnotations = (object: KubeObject): boolean =>
  [CHANGE_RULE, CHANGE_GROUP].some((key) => suffixedAnnotations(object, key).length > 0);

/**
 * Finds the orphans that have to go before an apply: by `upsert after deleting` on an applied object, or by
 * `delete before upserting` on the orphan. Each orphan is paired with one applied object for each rule. The other two
 * rules across the phases are met anyway, since deletions follow the applies.
 */
export function deletionsBeforeUpserts(
  applied: InputObject[],
  orphans: InputObject[],
): { upserted: string; deleted: string; why: string }[] {
  // Faulty annotations were reported when the objects were linked.
  const unused = new Ordering('');
  const pairs = (withRules: InputObject[], phase: Rule['only'], others: InputObject[]) => {
    const rules = rulesOf(withRules, unused).filter(
      (rule) => rule.isAcrossPhases && rule.needsGroup && rule.only === phase,
    );
    const members = new MultiMap<string>();
    for (const other of rules.length > 0 ? others : []) {
      for (const group of [...groupsOf(other, unused), ...defaultGroupsOf(other)]) members.add(group, other.key);
    }
    return rules.flatMap(({ text, group, keys }) => {
      const [[upserted], gone] = phase === 'apply' ? [keys, members.at(group)] : [members.at(group), keys];
      return upserted ? gone.map((deleted) => ({ upserted, deleted, why: `waits by the change rule "${text}"` })) : [];
    });
  };
  return [...pairs(applied, 'apply', orphans), ...pairs(orphans, 'delete', applied)];
}

const groupsOf = (declared: InputObject, ordering: Ordering): string[] =>
  suffixedAnnotations(declared.object, CHANGE_GROUP).flatMap(
    ([annotation, value]) => groupName(declared, annotation, value, ordering) ?? [],
  );

function rulesOf(objects: InputObject[], ordering: Ordering): Rule[] {
  const rules = new Map<string, Rule>();
  for (const declared of objects) {
    for (const [annotation, value] of suffixedAnnotations(declared.object, CHANGE_RULE)) {
      const [, action, timing, other, name] = RULE.exec(value) ?? [];
      if (!name) {
        const fault = `is "${value}". Write "upsert|delete before|after upserting|deleting GROUP" with single spaces`;
        ordering.problems.push(annotationProblem(declared, annotation, fault));
        continue;
      }
      const group = groupName(declared, annotation, name, ordering);
      if (!group) continue;
      const text = `${action} ${timing} ${other} ${group}`;
      const needsGroup = (action === 'upsert') === (timing === 'after');
      const givesWay = annotation.startsWith(`${CHANGE_RULE}.if-acyclic`);
      const rule = rules.get(`${text} ${givesWay}`) ?? {
        text,
        group,
        only: action === 'upsert' ? 'apply' : 'delete',
        needsGroup,
        isAcrossPhases: (action === 'upsert') !== (other === 'upserting'),
        givesWay,
        keys: [],
      };
      if (rule.keys.at(-1) !== declared.key) rule.keys.push(declared.key);
      rules.set(`${text} ${givesWay}`, rule);
    }
  }
  return [...rules.values()];
}

/**
 * Returns the group's name with its placeholders filled in. If kapp would refuse the name, reports a problem and
 * returns undefined.
 */
function groupName(
  declared: InputObject,
  annotation: string,
  template: string,
  ordering: Ordering,
): string | undefined {
  const { ref, object } = declared;
  const defined = isCrd(ref) ? definedBy(object) : undefined;
  const values = new Map([
    ['{api-group}', ref.group],
    ['{kind}', ref.kind],
    ['{name}', ref.name],
    ['{namespace}', ref.namespace],
    ['{crd-kind}', defined?.kind ?? ''],
    ['{crd-group}', defined?.group ?? ''],
  ]);
  let fault: string | undefined;
  const name = template.replace(/\{[^{}]*\}/g, (placeholder) => {
    const value = values.get(placeholder);
    if (value === undefined)
      fault ??= `has the unknown placeholder ${placeholder}. Use ${[...values.keys()].join(', ')}`;
    else if (!value)
      fault ??= `has the placeholder ${placeholder}, which is empty for this object. Write a name instead`;
    return value ?? '';
  });
  if (!QUALIFIED_NAME.test(name))
    fault ??= `names the group "${name}". Use a qualified name, such as shop.test/database`;
  if (!fault) return name;
  ordering.problems.push(annotationProblem(declared, annotation, fault));
  return undefined;
}

const DEFAULT_GROUPS = new Map<string, string>([
  ['StorageClass.storage.k8s.io', 'storage-class'],
  ['PersistentVolume', 'storage'],
  ['PersistentVolumeClaim', 'storage'],
  ['ServiceAccount', 'serviceaccount'],
  ['App.kappctrl.k14s.io', 'kapp-controller-app'],
  ['PackageInstall.packaging.carvel.dev', 'kapp-controller-packageinstall'],
]);

const POD_RELATED = new Set([
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'ResourceQuota',
  'LimitRange',
  'NetworkPolicy.networking.k8s.io',
  'PodDisruptionBudget.policy',
]);

/** The groups that kapp puts an object in by itself, which a rule may name. */
function defaultGroupsOf({ ref, object }: InputObject): string[] {
  if ('kapp.k14s.io/disable-default-change-group-and-rules' in annotationsOf(object)) return [];
  const kind = kindName(ref);
  const groups = [DEFAULT_GROUPS.get(kind) ?? []].flat();
  if (isCrd(ref)) groups.push('crds', `crds-${definedBy(object).group}-${definedBy(object).kind}`);
  if (isNamespace(ref)) groups.push('namespaces', `namespaces-${ref.name}`);
  if (isRole(ref)) groups.push('rbac', 'rbac-roles');
  if (isBinding(ref)) groups.push('rbac', 'rbac-role-bindings');
  if (POD_RELATED.has(kind)) groups.push('pod-related');
  return groups.map((group) => `change-groups.kapp.k14s.io/${group}`);
}
