import { isMadeBy, isNamespace, objectName, ownFields } from '../../../kube/index.js';
import { listNames, MultiMap, PermanentError } from '../../../model/core/index.js';
import type { Claim } from '../../../model/input/index.js';
import { belongsTo, type Present } from '../release/present.js';
import type { Work } from '../release/work.js';
import type { ReleaseHandle } from '../schema.js';

function borrows({ key, handle = {} }: Claim): boolean {
  const { borrowed, borrowedNamespaces = [] } = handle as ReleaseHandle;
  return borrowed === true || borrowedNamespaces.includes(key);
}

/** Whether any of the claims is on this very object, and not only on its name. */
function isClaimed({ ref, live }: Present, claims: Claim[]): boolean {
  if (claims.some((claim) => claim.uid === live.metadata.uid || borrows(claim))) return true;
  const claimants = claims.flatMap(({ claimant }) => claimant ?? []);
  return isMadeBy(claimants, ref, live.metadata);
}

/**
 * Checks the objects that are new to the release's manifest and exist already. One that another item of the
 * installation hands over is taken, and any other needs `--adopt`. Returns whether Helm has to take any over.
 */
export async function admitExisting(work: Work, arriving: Present[]): Promise<boolean> {
  const { handle, step, notOwn } = work;
  const existing = arriving.filter((object) => !belongsTo(work, object));
  if (existing.length === 0) return false;
  const claims = new MultiMap<Claim>();
  for (const claim of await step.claims(existing.map(({ key }) => key))) claims.add(claim.key, claim);

  // A borrowed Namespace is borrowed again. Any other object would become the release's to delete.
  const isHandedOver = (object: Present): boolean =>
    isClaimed(object, claims.at(object.key)) &&
    claims.at(object.key).every((claim) => claim.leaving && (isNamespace(object.ref) || !borrows(claim)));
  const refused = existing.filter((object) => !isHandedOver(object));
  if (refused.length > 0 && !step.adoptRequested) {
    const names = listNames(refused.map(({ ref }) => objectName(ref)));
    throw new PermanentError(
      `its chart has objects that exist already and are not this release's: ${names}. Pass --adopt to take them over`,
    );
  }

  const foreign = existing.filter(
    (object) => !isClaimed(object, claims.at(object.key)) || claims.at(object.key).every(borrows),
  );
  if (foreign.length === 0) return true;
  if (handle.adopted && handle.adopted.runId !== step.runId) {
    handle.adoptedEarlier = [...(handle.adoptedEarlier ?? []), handle.adopted];
  }
  const earlier = handle.adopted?.runId === step.runId ? handle.adopted.keys : [];
  handle.adopted = { runId: step.runId, keys: [...new Set([...earlier, ...foreign.map(({ key }) => key)])] };
  for (const { key, ref, live } of foreign) {
    if (!isNamespace(ref) || ownFields(live.metadata) || notOwn.has(key)) continue;
    handle.borrowedNamespaces = [...(handle.borrowedNamespaces ?? []), key];
    notOwn.add(key);
  }
  return true;
}
