// What a live object itself says about who has made it.

import { isOfAnotherStore } from './creator.js';
import { isContainer, isCrd } from './kinds.js';
import {
  HOOK_MANAGER,
  type KubeObject,
  type Metadata,
  type ObjectRef,
  type ObjectSpec,
  ownFields,
  RELEASE_NAME,
  refOf,
} from './object.js';

const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';

/** Returns the release that Helm last wrote the object for, or undefined if the object does not name one. */
export function releaseNamedBy(
  cluster: string,
  { annotations = {} }: Metadata,
): { cluster: string; namespace: string; release: string } | undefined {
  const { [RELEASE_NAME]: release, [RELEASE_NAMESPACE]: namespace = '' } = annotations;
  return release === undefined ? undefined : { cluster, namespace, release };
}

/** The labels and annotations that Helm adds to each object of a release. */
export function withOwnership(
  object: KubeObject,
  { release, namespace }: NonNullable<ObjectSpec['release']>,
): KubeObject {
  const labels = { ...object.metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
  const annotations = { ...object.metadata.annotations, [RELEASE_NAME]: release, [RELEASE_NAMESPACE]: namespace };
  return { ...object, metadata: { ...object.metadata, labels, annotations } };
}

/** The object without the annotations by which a release would claim it. */
export function withoutOwnership(object: KubeObject): KubeObject {
  const { [RELEASE_NAME]: _name, [RELEASE_NAMESPACE]: _namespace, ...annotations } = object.metadata.annotations ?? {};
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function belongsTo(release: NonNullable<ObjectSpec['release']>, { annotations }: Metadata): boolean {
  return annotations?.[RELEASE_NAME] === release.release && annotations[RELEASE_NAMESPACE] === release.namespace;
}

/**
 * Whether the live object shows that it was made for this spec. A claim is recorded before its object is created, so
 * after a failed apply it may name an object that someone else has made.
 */
export function isMadeFor(spec: ObjectSpec, live: Metadata, store?: string): boolean {
  if (spec.release) return belongsTo(spec.release, live);
  return spec.isHook
    ? isMadeAsHook(refOf(spec), live)
    : ownFields(live) !== undefined && !isOfAnotherStore(live, store);
}

/** A hook is applied over a Namespace or CRD that exists. Only a CRD is sure to show who has written it before. */
export function isMadeAsHook(ref: ObjectRef, live: Metadata): boolean {
  if (!ownFields(live, HOOK_MANAGER)) return false;
  const hasOtherWriter = live.managedFields?.some(
    ({ manager, subresource }) => manager !== HOOK_MANAGER && !subresource,
  );
  return isCrd(ref) ? !hasOtherWriter : !isContainer(ref);
}
