// The kinds that every cluster serves, which can be requested without discovery.

import type { Resource } from '../api/discovery.js';
import { type GroupKind, kindName, kindOf } from './object.js';

/** Listed here so that an offline plan knows their scope too. */
const CLUSTER_SCOPED = new Set(
  Object.entries({
    '': ['Namespace', 'Node', 'PersistentVolume'],
    'admissionregistration.k8s.io': [
      'MutatingAdmissionPolicy',
      'MutatingAdmissionPolicyBinding',
      'MutatingWebhookConfiguration',
      'ValidatingAdmissionPolicy',
      'ValidatingAdmissionPolicyBinding',
      'ValidatingWebhookConfiguration',
    ],
    'apiextensions.k8s.io': ['CustomResourceDefinition'],
    'apiregistration.k8s.io': ['APIService'],
    'certificates.k8s.io': ['CertificateSigningRequest', 'ClusterTrustBundle'],
    'flowcontrol.apiserver.k8s.io': ['FlowSchema', 'PriorityLevelConfiguration'],
    'networking.k8s.io': ['IngressClass', 'IPAddress', 'ServiceCIDR'],
    'node.k8s.io': ['RuntimeClass'],
    'rbac.authorization.k8s.io': ['ClusterRole', 'ClusterRoleBinding'],
    'resource.k8s.io': ['DeviceClass', 'ResourceSlice'],
    'scheduling.k8s.io': ['PriorityClass'],
    'storage.k8s.io': ['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment', 'VolumeAttributesClass'],
  }).flatMap(([group, kinds]) => kinds.map((kind) => kindName({ group, kind }))),
);

export const isClusterScoped = (of: GroupKind): boolean => CLUSTER_SCOPED.has(kindName(of));

/** The plural of a kind, by Kubernetes' usual rules. A CRD may define another. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'endpoints') return name;
  if (/(s|x|z|ch|sh)$/.test(name)) return `${name}es`;
  return /[^aeiou]y$/.test(name) ? `${name.slice(0, -1)}ies` : `${name}s`;
}

export function builtIn(apiVersion: string, kind: string): Resource {
  const of = kindOf({ apiVersion, kind });
  return { ...of, plural: pluralOf(kind), namespaced: !isClusterScoped(of), verbs: [] };
}

export const JOBS = builtIn('batch/v1', 'Job');
export const PODS = builtIn('v1', 'Pod');
export const SECRETS = builtIn('v1', 'Secret');

export const NAMESPACES = builtIn('v1', 'Namespace');
export const DEFINITIONS = builtIn('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
export const CLAIMS = builtIn('v1', 'PersistentVolumeClaim');
