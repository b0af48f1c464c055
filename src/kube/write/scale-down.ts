// Under `whenScaled: Delete`, Kubernetes gives a claim to the Pod that is scaled away, and collects it with that Pod. A claim
// that is to outlive it is made its own owner first, since an object is collected only once all its owners are gone.
import { isAmong, listNames, PermanentError } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { hasCode, ignoring } from '../api/errors.js';
import { whyKept } from '../delete/keep.js';
import { type Entry, entryOf, nameOf } from '../live/scene.js';
import { CLAIMS } from '../objects/built-in.js';
import { claimsUsedBy } from '../objects/claim-templates.js';
import { type LiveObject, type ObjectSpec, type OwnerReference, ownsItself } from '../objects/object.js';
import { textAt } from '../objects/paths.js';
import { dryRun } from './dry-run.js';
import { immutableFields } from './immutable.js';
import type { Endpoint } from './send.js';
import type { Intent } from './update.js';

const WHEN_SCALED = 'spec.persistentVolumeClaimRetentionPolicy.whenScaled';

type Reach = Pick<Endpoint, 'connection' | 'signal'>;

async function claimsBeside({ connection, signal }: Reach, { cluster, object }: ObjectSpec): Promise<Entry[]> {
  const claims = await connection.list(CLAIMS, { namespace: object.metadata.namespace, metadataOnly: true, signal });
  return claims.map((claim) => entryOf(cluster, CLAIMS, claim));
}

/** The claims that Kubernetes would delete after this apply. Undefined if there may be some that the account cannot list. */
export async function claimsScaledAway(
  endpoint: Endpoint,
  intent: Intent,
  live: LiveObject,
  isLeaving: (key: string) => Promise<boolean>,
): Promise<Entry[] | undefined> {
  const { spec } = intent;
  const { cluster, object } = spec;
  const [now, wanted] = [claimsUsedBy({ cluster, object: live }), claimsUsedBy(spec)];
  if (!now?.prefixes.length || !wanted || ![object, live].some((each) => textAt(each, WHEN_SCALED) === 'Delete'))
    return [];
  if (wanted.from <= now.from && (wanted.to ?? Infinity) >= (now.to ?? 0)) return [];
  // An autoscaler or another writer may keep the replicas. A replacement adopts the Pods, and then scales them away.
  const result = await dryRun(endpoint, intent, live, isLeaving).catch((error: unknown) =>
    immutableFields(error, object, live).length > 0 ? object : Promise.reject(error),
  );
  const after = claimsUsedBy({ cluster, object: result }) ?? wanted;
  const hasShrunk = after.from > now.from || (after.to ?? Infinity) < (now.to ?? 0);
  if (!hasShrunk || textAt(result, WHEN_SCALED) !== 'Delete') return [];
  const claims = await claimsBeside(endpoint, spec).catch(ignoring(403));
  return claims?.filter(
    ({ key, object: { metadata } }) =>
      !metadata.deletionTimestamp &&
      isAmong({ ...now, prefixes: after.prefixes }, key) &&
      !isAmong(after, key) &&
      !isAmong(wanted, key),
  );
}

export const HIDDEN_CLAIMS =
  'scaling it down deletes claims that the account may not list, so they cannot be retired. To lose their data, pass --grace 0';

export interface Sparing {
  /** All the claims are to stay. Otherwise only those that are recorded, or marked to be kept. */
  sparesData?: boolean;
  claims(keys: string[]): Promise<Claim[]>;
}

/** Makes these claims outlive their Pods. Returns false if one has changed since it was read. */
export async function spareClaims(reach: Reach, going: Entry[] | undefined, step: Sparing): Promise<boolean> {
  if (!going && step.sparesData) throw new PermanentError(HIDDEN_CLAIMS);
  if (!going?.length) return true;
  const recorded = new Set((await step.claims(going.map(({ key }) => key))).map(({ key }) => key));
  const staying = going.filter(({ key, ref, object }) => recorded.has(key) || whyKept(ref, object.metadata));
  // A claim that is spared without a record would never expire.
  const unplanned = step.sparesData ? going.filter((claim) => !staying.includes(claim)) : [];
  if (unplanned.length > 0) {
    throw new PermanentError(
      `scaling it down would delete ${listNames(unplanned.map(nameOf))}, which its plan could not retire. Apply again, with the replicas as a number and not an import, or pass --grace 0 to lose the data`,
    );
  }
  for (const claim of staying.filter(({ object }) => !ownsItself(object.metadata))) {
    const { name, uid = '', ownerReferences = [] } = claim.object.metadata;
    const itself = { apiVersion: 'v1', kind: CLAIMS.kind, name, uid };
    if (!(await setOwners(reach, claim, [...ownerReferences, itself]))) return false;
  }
  return true;
}

/** Puts the spared claims that an applied StatefulSet uses again back under its policy. Says why that has to wait. */
export async function takeClaimsBack(reach: Reach, spec: ObjectSpec, live: LiveObject): Promise<string | undefined> {
  const used = claimsUsedBy(spec);
  if (!used?.prefixes.length) return undefined;
  const claims = (await claimsBeside(reach, spec).catch(ignoring(403))) ?? [];
  const spared = claims.filter(({ key, object }) => ownsItself(object.metadata) && isAmong(used, key));
  if (spared.length === 0) return undefined;
  const pending = 'it is taking its claims back';
  // Until its controller has seen the new replicas, it gives the claims to Pods that are going.
  const { observedGeneration = 0 } = (live.status ?? {}) as { observedGeneration?: number };
  if (observedGeneration < (live.metadata.generation ?? 0)) return pending;
  for (const claim of spared) {
    const { uid, ownerReferences = [] } = claim.object.metadata;
    const others = ownerReferences.filter((owner) => owner.uid !== uid && owner.kind !== 'Pod');
    if (!(await setOwners(reach, claim, others))) return pending;
  }
  return undefined;
}

function setOwners(
  { connection, signal }: Reach,
  { object: { metadata } }: Entry,
  ownerReferences: OwnerReference[],
): Promise<boolean> {
  const patch = { metadata: { resourceVersion: metadata.resourceVersion as string, ownerReferences } };
  return connection.patch(CLAIMS, metadata, patch, signal).then(
    () => true,
    (error: unknown) => (hasCode(error, 404, 409) ? false : Promise.reject(error)),
  );
}
