// What a live object itself says about who has made it.
import { isContainer, isCrd } from './kinds.js';
import {
  HOOK_MANAGER,
  isReleaseKey,
  type Metadata,
  type ObjectRef,
  ownFields,
  RELEASE_NAME,
  releaseKey,
} from './object.js';

export const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';

/** Returns the release that Helm last wrote the object for, or undefined if the object does not name one. */
export function releaseNamedBy(
  cluster: string,
  { annotations = {} }: Metadata,
): { cluster: string; namespace: string; release: string } | undefined {
  const { [RELEASE_NAME]: release, [RELEASE_NAMESPACE]: namespace = '' } = annotations;
  return release === undefined ? undefined : { cluster, namespace, release };
}

/**
 * Whether one of the things with the keys `claimants` has made the object. A claim is recorded before its object is
 * created, so after a failed apply it may name an object that someone else has made.
 */
export function isMadeBy(claimants: string[], ref: ObjectRef, live: Metadata): boolean {
  const release = releaseNamedBy(ref.cluster, live);
  if (release && claimants.includes(releaseKey(release))) return true;
  // Helm writes a release's objects, so Coppice's field managers speak only for manifests and their hooks.
  return !claimants.every(isReleaseKey) && (ownFields(live) !== undefined || isMadeAsHook(ref, live));
}

/** A hook is applied over a Namespace or CRD that exists. Only a CRD is sure to show who has written it before. */
function isMadeAsHook(ref: ObjectRef, live: Metadata): boolean {
  if (!ownFields(live, HOOK_MANAGER)) return false;
  const hasOtherWriter = live.managedFields?.some(
    ({ manager, subresource }) => manager !== HOOK_MANAGER && !subresource,
  );
  return isCrd(ref) ? !hasOtherWriter : !isContainer(ref);
}
