import type { Json, JsonObject } from '../../model/core/index.js';

export const FIELD_MANAGER = 'coppice';
/**
 * The field manager for a Namespace that Coppice uses but did not create. Fields of FIELD_MANAGER therefore prove that
 * Coppice created or adopted an object.
 */
export const GUEST_MANAGER = 'coppice-guest';
/** Coppice writes a release's objects as Helm does, so that Helm's next upgrade can change or remove the same fields. */
export const HELM_MANAGER = 'helm';
/** The field manager for hook objects. */
export const HOOK_MANAGER = 'coppice-hook';

/** The annotation by which Helm names the release that an object is part of. */
export const RELEASE_NAME = 'meta.helm.sh/release-name';

export type OwnerReference = { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean };
export type ManagedFields = {
  manager: string;
  operation: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
};

export type Metadata = {
  name: string;
  generateName?: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  managedFields?: ManagedFields[];
};

export type KubeObject = { apiVersion: string; kind: string; metadata: Metadata; [field: string]: Json };

/** An object as the server returns it. The answer to a metadata-only request has only `metadata`. */
export type LiveObject = KubeObject & { metadata: { uid: string; resourceVersion: string } };

/** A kind and its API group. The core group is ''. */
export type GroupKind = { group: string; kind: string };

/** An object's identity. A cluster-scoped object's namespace is ''. */
export type ObjectRef = GroupKind & { cluster: string; namespace: string; name: string };

/** A cluster's id, and the kubeconfig context that led to it. */
export type Target = { cluster: string; context: string };

/**
 * The spec that the inventory records for one object. `metadata.namespace` is set if and only if the kind is assumed to
 * be namespaced.
 */
export type ObjectSpec = Target & {
  object: KubeObject;
  settings?: ApplySettings;
  /** For an object of a release. The store then has only the skeleton of `object`, and Helm's record has all of it. */
  release?: { namespace: string; release: string; storageNamespace?: string };
  /** The object was created as a hook. */
  isHook?: true;
};

export const managerOf = ({ release }: Pick<ObjectSpec, 'release'>): string => (release ? HELM_MANAGER : FIELD_MANAGER);

/** What the rest of the input says about how an object is applied. */
export type ApplySettings = {
  /** JSON pointers to the fields that `ignoreFields` or a declared autoscaler leaves to other writers. */
  ignore?: string[];
  /** Its item's health rule for its kind. */
  health?: { ready: string; failed?: string };
  /** Its item has `replace: true`. */
  replace?: true;
  /** It has secret values that Coppice cannot tell from its others. */
  hidesDiff?: true;
};

/** The part of an object's record that is stored unencrypted. `viaDefault` is set if its item names no context. */
export type ObjectFacts = ObjectRef & Target & { version: string; viaDefault?: true };

/** An object's key in the inventory. No part of it can contain `/`, so `parseObjectKey` can split it again. */
export const objectKey = (ref: ObjectRef): string =>
  `kubernetes:${ref.cluster}/${ref.group}/${ref.kind}/${ref.namespace}/${ref.name}`;

/** The key of a Helm release. */
export const releaseKey = (ref: { cluster: string; namespace: string; release: string }): string =>
  `helm:${ref.cluster}/${ref.namespace}/${ref.release}`;

export function parseObjectKey(key: string): ObjectRef | undefined {
  if (!key.startsWith('kubernetes:')) return undefined;
  const [cluster = '', group = '', kind = '', namespace = '', name] = key.slice('kubernetes:'.length).split('/');
  return name === undefined ? undefined : { cluster, group, kind, namespace, name };
}

/**
 * An object's name in output: `[item/]Kind/namespace/name`. Pass `withGroup` where two API groups have the same kind.
 */
export function objectName(ref: Omit<ObjectRef, 'cluster'>, itemPath = '', withGroup = false): string {
  const kind = withGroup ? kindName(ref) : ref.kind;
  return [itemPath, kind, ref.namespace, ref.name].filter(Boolean).join('/');
}

/** Returns a name such as `Deployment.apps`, or `ConfigMap` for the core group. */
export const kindName = ({ group, kind }: GroupKind): string => (group ? `${kind}.${group}` : kind);

export function parseApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export const apiVersionOf = ({ group, version }: { group: string; version: string }): string =>
  group ? `${group}/${version}` : version;

export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): GroupKind & { version: string } {
  const { group, version } = parseApiVersion(apiVersion);
  return { group, version, kind };
}

export function refOf({ cluster, object }: Pick<ObjectSpec, 'cluster' | 'object'>): ObjectRef & { version: string } {
  const { namespace = '', name } = object.metadata;
  const { group, version } = parseApiVersion(object.apiVersion);
  return { cluster, group, version, kind: object.kind, namespace, name };
}

export const factsOf = (spec: ObjectSpec): ObjectFacts => Object.assign(refOf(spec), { context: spec.context });

export const NAMESPACE = { group: '', version: 'v1', kind: 'Namespace' };
export const CRD = { group: 'apiextensions.k8s.io', version: 'v1', kind: 'CustomResourceDefinition' };

export const namespaceKey = (cluster: string, name: string): string =>
  objectKey({ ...NAMESPACE, cluster, namespace: '', name });
export const crdKey = (cluster: string, name: string): string => objectKey({ ...CRD, cluster, namespace: '', name });

export const isKind = (a: GroupKind, b: GroupKind): boolean => a.kind === b.kind && a.group === b.group;

export const ownFields = (metadata: Metadata, manager = FIELD_MANAGER): ManagedFields | undefined =>
  metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === 'Apply');

/** An object as its item's output has it. */
export function asOutput(object: KubeObject): KubeObject {
  const { managedFields: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Such an object is never collected. See write/scale-down.ts. */
export const ownsItself = ({ uid, ownerReferences }: Metadata): boolean =>
  ownerReferences?.some((owner) => owner.uid === uid) === true;
