import type { Json, JsonObject } from '../model/core/index.js';

export const FIELD_MANAGER = 'coppice';
/** Writes to a Namespace that is only used, so that the other name shows what Coppice created or adopted. */
export const GUEST_MANAGER = 'coppice-guest';

export type OwnerReference = { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean };
export type ManagedFields = { manager: string; operation: string; time?: string; fieldsV1?: JsonObject };

export type Metadata = {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  deletionTimestamp?: string;
  managedFields?: ManagedFields[];
};

export type KubeObject = { apiVersion: string; kind: string; metadata: Metadata; [field: string]: Json };

/** As the server returns it. From a metadata-only request it has nothing but `metadata`. */
export type LiveObject = KubeObject & { metadata: { uid: string; resourceVersion: string } };

/** The core group is ''. */
export type GroupKind = { group: string; kind: string };

/** An object's identity. A cluster-scoped object's namespace is ''. */
export type ObjectRef = GroupKind & { cluster: string; namespace: string; name: string };

/** A cluster's id, and the kubeconfig context that led to it. */
export type Target = { cluster: string; context: string };

/** What is recorded for one object. Its `metadata.namespace` is set exactly when its kind is taken to be namespaced. */
export type ObjectSpec = Target & { object: KubeObject };

/** Recorded in clear. `viaDefault`: the item names no context of its own. */
export type ObjectFacts = ObjectRef & Target & { version: string; viaDefault?: true };

/** The part before the name holds no `/`, and neither does a legal name. */
export const objectKey = (ref: ObjectRef): string =>
  `kubernetes:${ref.cluster}/${ref.group}/${ref.kind}/${ref.namespace}/${ref.name}`;

export function parseObjectKey(key: string): ObjectRef | undefined {
  if (!key.startsWith('kubernetes:')) return undefined;
  const [cluster = '', group = '', kind = '', namespace = '', name] = key.slice('kubernetes:'.length).split('/');
  return name === undefined ? undefined : { cluster, group, kind, namespace, name };
}

/** `Kind/namespace/name`, after the item's path if there is one. `withGroup` is for kinds that share their name. */
export function objectName(ref: Omit<ObjectRef, 'cluster'>, itemPath = '', withGroup = false): string {
  const kind = withGroup ? kindName(ref) : ref.kind;
  return [itemPath, kind, ref.namespace, ref.name].filter(Boolean).join('/');
}

/** `Deployment.apps`, or `ConfigMap` in the core group. */
export const kindName = ({ group, kind }: GroupKind): string => (group ? `${kind}.${group}` : kind);

export function parseApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export const apiVersionOf = ({ group, version }: { group: string; version: string }): string =>
  group ? `${group}/${version}` : version;

export function refOf({ cluster, object }: Pick<ObjectSpec, 'cluster' | 'object'>): ObjectRef & { version: string } {
  const { namespace = '', name } = object.metadata;
  const { group, version } = parseApiVersion(object.apiVersion);
  return { cluster, group, version, kind: object.kind, namespace, name };
}

export const factsOf = (spec: ObjectSpec): ObjectFacts => Object.assign(refOf(spec), { context: spec.context });

export const NAMESPACE = { group: '', version: 'v1', kind: 'Namespace' };
export const CRD = { group: 'apiextensions.k8s.io', version: 'v1', kind: 'CustomResourceDefinition' };

export const isKind = (a: GroupKind, b: GroupKind): boolean => a.kind === b.kind && a.group === b.group;

export const ownFields = (metadata: Metadata, manager = FIELD_MANAGER): ManagedFields | undefined =>
  metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === 'Apply');
