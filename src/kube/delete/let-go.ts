import type { Claim } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import type { Located } from '../live/locate.js';
import { CLAIMS } from '../objects/built-in.js';
import { kindName, type LiveObject, type ObjectRef, objectKey } from '../objects/object.js';
import { objectsAt } from '../objects/paths.js';

const RETAINING = { whenDeleted: 'Retain', whenScaled: 'Retain' };

export interface LettingGo {
  /** All its claims are to stay. Otherwise only those that the inventory holds. */
  sparesData?: boolean;
  claims(keys: string[]): Promise<Claim[]>;
  signal: AbortSignal;
}

/**
 * Makes a StatefulSet that is about to be deleted give up its claims. Returns undefined once it would take none along
 * that is to stay.
 */
export async function letGoOfClaims(
  connection: Connection,
  ref: ObjectRef,
  { resource, live }: Located,
  { sparesData, claims, signal }: LettingGo,
): Promise<{ pending: string } | { held: string } | undefined> {
  if (kindName(ref) !== 'StatefulSet.apps' || objectsAt(live, 'spec.volumeClaimTemplates').length === 0) return;
  const { uid, generation = 0 } = live.metadata;
  const [policy = {}] = objectsAt(live, 'spec.persistentVolumeClaimRetentionPolicy');
  const deletes = Object.values(policy).includes('Delete');
  const all = await connection
    .list(CLAIMS, { namespace: ref.namespace, metadataOnly: true, signal })
    .catch(ignoring(403));
  if (!all)
    return sparesData && deletes
      ? { held: 'it would take its claims along, which the account may not list' }
      : undefined;
  const owned = all.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  const keyOf = ({ metadata: { name } }: LiveObject): string =>
    objectKey({ ...ref, group: '', kind: CLAIMS.kind, name });
  if (owned.length === 0 && !(sparesData && deletes)) return;
  const known = await claims(owned.map(keyOf));
  if (!sparesData && !known.some(({ held }) => held)) return;
  // A claim that is let go without a record would never expire.
  if (sparesData && new Set(known.map(({ key }) => key)).size < owned.length)
    return { held: 'it has claims that its plan could not retire; the next run does that' };

  // Its controller puts the owner back on a claim for as long as it has not seen the new policy.
  const pending = { pending: 'it is letting go of its claims' };
  if (deletes) {
    const patch = { metadata: { uid }, spec: { persistentVolumeClaimRetentionPolicy: RETAINING } };
    await connection.patch(resource, live.metadata, patch, signal);
    return pending;
  }
  const { observedGeneration = generation } = (live.status ?? {}) as { observedGeneration?: number };
  if (observedGeneration < generation) return pending;
  for (const { metadata } of owned) {
    const ownerReferences = (metadata.ownerReferences ?? []).filter((owner) => owner.uid !== uid);
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, ownerReferences } };
    await connection.patch(CLAIMS, metadata, patch, signal).catch(ignoring(404, 409));
  }
  return pending;
}
