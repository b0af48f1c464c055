// The workloads that may be controllers: what each is called, and what it may do.
import { groupBy, type JsonObject, type MultiMap, valueAt } from '../../model/core/index.js';
import { type Entry, remembered, type Scene } from '../live/scene.js';
import { isTrue } from '../objects/conditions.js';
import { isCustomResource, podTemplateOf, RBAC_GROUP } from '../objects/kinds.js';
import { kindName, kindOf, RELEASE_NAME } from '../objects/object.js';
import { labelsOf, objectsAt, textAt, textsAt } from '../objects/paths.js';
import { identitiesOf, type Rule, roleKeyOf, rulesOf, subjectsOf } from '../order/grants.js';
import { selects } from '../order/selectors.js';

export const SERVING_KINDS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];
const RUNNING_KINDS = [...SERVING_KINDS, 'ReplicaSet.apps', 'Pod'];
export const BINDING_KINDS = [`RoleBinding.${RBAC_GROUP}`, `ClusterRoleBinding.${RBAC_GROUP}`];
export const ROLE_KINDS = [`Role.${RBAC_GROUP}`, `ClusterRole.${RBAC_GROUP}`];

/** A rule as one binding grants it. `namespace` is empty for the whole cluster. */
export type Grant = Rule & { namespace: string; binding: Entry; role: Entry };

/** Whether the object runs Pods for good, and is not just a part of another built-in workload. */
export const isStandingWorkload = ({ ref, object }: Entry): boolean =>
  RUNNING_KINDS.includes(kindName(ref)) &&
  !hasFinished({ object }) &&
  !object.metadata.ownerReferences?.some((owner) => owner.controller && !isCustomResource(kindOf(owner)));

export const standingWorkloads = (scene: Scene): Entry[] => scene.ofKind(...RUNNING_KINDS).filter(isStandingWorkload);

export const hasFinished = ({ object }: Pick<Entry, 'object'>): boolean =>
  ['Succeeded', 'Failed'].includes(textAt(object, 'status.phase')) ||
  isTrue(object, 'Complete') ||
  isTrue(object, 'Failed');

/** Whether a workload has a ready Pod, or will have one before the deletions begin. */
export function isRunning({ object, isPlanned }: Entry): boolean {
  if (isPlanned) return valueAt(object, ['spec', 'replicas']) !== 0;
  const [status = {}] = objectsAt(object, 'status');
  return Number(status.readyReplicas ?? status.numberReady ?? 0) > 0 || isTrue(object, 'Ready');
}

/** The Helm release or application that an object came with, or '' if it does not say. */
export const packageOf = ({ object: { metadata } }: Entry): string =>
  metadata.annotations?.[RELEASE_NAME] ?? metadata.labels?.['app.kubernetes.io/instance'] ?? '';

const containersOf = (workload: Entry): JsonObject[] => objectsAt(podTemplateOf(workload), 'spec.containers');
const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1).replace(/[:@].*/, '');

export interface Profile {
  /** The names by which its writes may be known: a field manager is by default the name of the program. */
  names: string[];
  /** Its images, without registries and tags. */
  images: string[];
  /** The words of its arguments, variables and host paths. A class or a driver's name is among them. */
  settings: Set<string>;
}

export const profileOf = remembered((_, workload): Profile => {
  const [template, containers] = [podTemplateOf(workload), containersOf(workload)];
  const images = containers.map((container) => baseName(textAt(container, 'image')));
  const names = [
    workload.ref.name,
    textAt(template, 'spec.serviceAccountName'),
    String(labelsOf(template ?? {})['app.kubernetes.io/name'] ?? ''),
    ...images,
    ...containers.flatMap((each) => [textAt(each, 'name'), baseName(textAt(each, 'command'))]),
  ];
  const texts = [
    ...containers.flatMap((each) => ['command', 'args', 'env.value'].flatMap((path) => textsAt(each, path))),
    ...textsAt(template, 'spec.volumes.hostPath.path'),
  ];
  const words = texts.flatMap((text) => text.split(/[\s=,"']+/));
  const settings = new Set(words.flatMap((word) => (word.startsWith('/') ? word.split('/') : word)));
  return { names: [...new Set(names.filter(Boolean).map((name) => name.toLowerCase()))], images, settings };
});

const bindingsBySubject = (scene: Scene): MultiMap<Entry> => groupBy(scene.ofKind(...BINDING_KINDS), subjectsOf);

export const bindingsFor = (scene: Scene, identities: string[]): Entry[] => [
  ...new Set(identities.flatMap((identity) => scene.derive(bindingsBySubject).at(identity))),
];

/** A binding's role and, if that is aggregated, its parts. */
export const rolesOf = remembered((scene, binding): Entry[] => {
  const role = scene.get(roleKeyOf(binding));
  return role ? [role, ...aggregatedBy(scene, role)] : [];
});

const aggregatedBy = remembered((scene, role): Entry[] =>
  objectsAt(role.object, 'aggregationRule.clusterRoleSelectors').flatMap((selector) =>
    scene
      .ofKind(`ClusterRole.${RBAC_GROUP}`)
      .filter((part) => part !== role && selects(selector, labelsOf(part.object))),
  ),
);

const rulesIn = remembered((_, role) => rulesOf(role));

export const grantsThrough = remembered((scene, binding): Grant[] =>
  rolesOf(scene, binding)
    // An aggregated role only has copies of the rules of its parts.
    .filter((role) => aggregatedBy(scene, role).length === 0)
    .flatMap((role) =>
      rulesIn(scene, role).map((rule) => ({ ...rule, namespace: binding.ref.namespace, binding, role })),
    ),
);

export const allows = ({ verbs }: Rule, wanted: string[]): boolean =>
  verbs.some((verb) => verb === '*' || wanted.includes(verb));

/** What a workload's account may write. Removing a finalizer takes one of these grants. */
export const writeGrantsOf = remembered((scene, workload): Grant[] =>
  bindingsFor(scene, identitiesOf(workload))
    .flatMap((binding) => grantsThrough(scene, binding))
    .filter((grant) => allows(grant, ['update', 'patch'])),
);

/** Whether the grant is for this kind, in any Namespace. */
export const isFor = (grant: Rule, { group, plural }: Entry['resource']): boolean =>
  (grant.group === group || grant.group === '*') && (grant.resource === plural || grant.resource === '*');

export const covers = (grant: Grant, { ref, resource }: Entry): boolean =>
  isFor(grant, resource) &&
  (!grant.namespace || grant.namespace === ref.namespace) &&
  (grant.names.length === 0 || grant.names.includes(ref.name));

/** Whether the grant was written with its kind in mind. All of a custom group counts, since an operator has its own. */
export const isSpecific = ({ group, resource }: Rule): boolean =>
  resource !== '*' || (group !== '*' && isCustomResource({ group, kind: '' }));
