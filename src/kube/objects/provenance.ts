// What a live object itself says about who has made it.
import { HOOK_MANAGER, type Metadata, ownFields, RELEASE_NAME, releaseKey } from './object.js';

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
 * Whether Coppice has applied the object itself, or Helm has written it for one of the `claimants`, which are keys. A claim
 * is recorded before its object is created, so after a failed apply it may name an object that someone else has made.
 */
export function isMadeFor(claimants: string[], cluster: string, live: Metadata): boolean {
  if (ownFields(live) || ownFields(live, HOOK_MANAGER)) return true;
  const release = releaseNamedBy(cluster, live);
  return release !== undefined && claimants.includes(releaseKey(release));
}
