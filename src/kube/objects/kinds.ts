import type { JsonObject } from '../../model/core/index.js';
import { CRD, type GroupKind, isKind, type KubeObject, kindName, kindOf, NAMESPACE } from './object.js';
import { objectsAt } from './paths.js';

export const isCrd = (ref: GroupKind): boolean => isKind(ref, CRD);
export const isNamespace = (ref: GroupKind): boolean => isKind(ref, NAMESPACE);
/** Whether deleting an object of this kind deletes others with it. */
export const isContainer = (ref: GroupKind): boolean => isNamespace(ref) || isCrd(ref);
export const isService = (ref: GroupKind): boolean => kindName(ref) === 'Service';
export const API_SERVICE_KIND = 'APIService.apiregistration.k8s.io';

export const isApiService = (ref: GroupKind): boolean => kindName(ref) === API_SERVICE_KIND;

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

export const isRole = ({ group, kind }: GroupKind): boolean =>
  group === RBAC_GROUP && (kind === 'Role' || kind === 'ClusterRole');

export const isBinding = ({ group, kind }: GroupKind): boolean =>
  group === RBAC_GROUP && (kind === 'RoleBinding' || kind === 'ClusterRoleBinding');

export const WEBHOOK_GROUP = 'admissionregistration.k8s.io';
export const WEBHOOK_KINDS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'];

export const isWebhookConfiguration = ({ group, kind }: GroupKind): boolean =>
  group === WEBHOOK_GROUP && WEBHOOK_KINDS.includes(kind);

/** The groups under k8s.io that the API server serves itself. Others there, such as the Gateway API's, are CRDs. */
const BUILT_IN_GROUPS = new Set(
  [
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'authentication',
    'authorization',
    'certificates',
    'coordination',
    'discovery',
    'events',
    'flowcontrol.apiserver',
    'internal.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
    'storagemigration',
  ].map((prefix) => `${prefix}.k8s.io`),
);

export const isCustomResource = ({ group }: GroupKind): boolean => group.includes('.') && !BUILT_IN_GROUPS.has(group);

/** Returns the object's Pod template, or undefined. It is recognized by its shape, so custom workloads count too. */
export function podTemplateOf({ ref, object }: { ref: GroupKind; object: JsonObject }): JsonObject | undefined {
  if (kindName(ref) === 'Pod') return object;
  const [template] = objectsAt(object, ref.kind === 'CronJob' ? 'spec.jobTemplate.spec.template' : 'spec.template');
  return objectsAt(template, 'spec.containers').length > 0 ? template : undefined;
}

/** By the name of each container of a workload, its image. */
export function imagesOf(object: KubeObject): [container: string, image: string][] {
  const template = podTemplateOf({ ref: kindOf(object), object });
  const containers = ['spec.initContainers', 'spec.containers'].flatMap((path) => objectsAt(template, path));
  return containers.map(({ name, image }) => [`${name}`, `${image}`]);
}

/**
 * Whether the kind is a Service or a workload that may be behind one. Only the recorded specs of these kinds are
 * loaded.
 */
export const mayServe = (ref: GroupKind): boolean =>
  isService(ref) || ref.group === 'apps' || ['Pod', 'ReplicationController'].includes(kindName(ref));
