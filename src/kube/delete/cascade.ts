import pLimit from 'p-limit';
import { baseKeyOf, listNames, remainsKeyOf } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import type { Catalogue, Resource } from '../api/discovery.js';
import { ApiError } from '../api/errors.js';
import { isDerived } from '../graph/holds.js';
import type { Taken } from '../graph/takes.js';
import { isStandingWorkload } from '../graph/workloads.js';
import type { Scene } from '../live/scene.js';
import { builtIn } from '../objects/built-in.js';
import { conditionOf, describeCondition, isTrue } from '../objects/conditions.js';
import { definedBy } from '../objects/definition.js';
import { isContainer, isCrd, isNamespace } from '../objects/kinds.js';
import {
  CRD,
  HOOK_MANAGER,
  isKind,
  type KubeObject,
  kindName,
  type ManagedFields,
  type Metadata,
  type ObjectRef,
  objectKey,
  objectName,
  ownFields,
  ownsItself,
  RELEASE_NAME,
  releaseKey,
} from '../objects/object.js';
import { isRecreated, keepMarker } from './keep.js';
import { isExpired, leaseState, namesInHolder, outlastsWait } from './leases.js';
import { livingOwnerFinder } from './living-owners.js';
import { platformObjectsAmong } from './platform.js';

export interface CascadeOptions {
  claims(keys: string[]): Promise<Claim[]>;
  signal?: AbortSignal;
  /** Returns true for an object that the caller deletes together with the Namespace or CRD. It is no obstacle. */
  goesWith?(key: string): boolean;
  /** For a plan: the cluster as it is before the run, when the controllers that it deletes still renew their Leases. */
  before?: Scene;
}

type Content = { key: string; ref: ObjectRef; metadata: Metadata };

interface Listing {
  contents: Content[];
  /** Kinds that cannot be listed until a person acts, for example by granting the right to list them. */
  unreadable: string[];
  /** APIs that are unavailable now. A retry may succeed. */
  down: string[];
}

const firstNames = (names: string[]): string => listNames(names.sort(), 10);

/**
 * Checks that deleting a Namespace or CRD would delete nothing else of value. Returns `held` if it would or might,
 * `pending` if the check should be repeated later, and undefined if it is safe or the object is of another kind.
 */
export async function checkCascade(
  connection: Connection,
  ref: ObjectRef,
  live: KubeObject,
  options: CascadeOptions,
): Promise<{ held: string } | { pending: string } | undefined> {
  if (!isContainer(ref)) return undefined;
  const { claims, signal, goesWith } = options;
  const listing = await (isCrd(ref) ? listCrdContents : listNamespaceContents)(connection, ref, live, signal);
  const contents = listing.contents.filter(({ key }) => !goesWith?.(key));
  const claimed = new Map<string, Claim>();
  // While a release's data is retired, what its base has left claims Helm's record.
  const bases = contents.map(claimKeyOf).filter((key, index) => key !== contents[index]?.key);
  const baseOf = new Map(bases.map((base) => [remainsKeyOf(base), base]));
  for (const claim of contents.length > 0 ? await claims([...contents.map(claimKeyOf), ...baseOf.keys()]) : []) {
    const key = baseOf.get(claim.key) ?? claim.key;
    if (claimed.get(key)?.due !== false) claimed.set(key, claim);
  }

  const atRisk: string[] = [];
  const due: string[] = [];
  const expiring: string[] = [];
  const uids = new Set([live, ...listing.contents].map(({ metadata }) => metadata.uid));
  const livingOwnerOf = livingOwnerFinder(connection, { uids, claims, signal });
  const isPlatforms = platformObjectsAmong(listing.contents);
  for (const content of contents) {
    const claim = claimed.get(claimKeyOf(content));
    const name = objectName(content.ref);
    if (claim?.due) (keepMarker(content.metadata) ? atRisk : due).push(name);
    else if (claim) atRisk.push(`${name} (of installation ${claim.installation})`);
    else if (isDeletedByOthers(content) || isControllerMade(content, isPlatforms)) continue;
    else if (isNamespace(ref) && isHookLeftover(content)) continue;
    else if (isLease(content) && !hasOwner(content)) {
      const state = await stateOfLease(connection, content, options);
      if (state === 'renewed') atRisk.push(`${name} (which someone still renews)`);
      if (state === 'unclear') expiring.push(name);
    } else if (!hasOwner(content) || isMarked(content)) atRisk.push(name);
    else {
      const owner = await livingOwnerOf(content.ref, content.metadata);
      if (owner) atRisk.push(`${name} (whose owner ${owner} stays)`);
    }
  }
  if (atRisk.length > 0) return { held: `deleting it would also delete ${firstNames(atRisk)}` };
  if (listing.unreadable.length > 0)
    return { held: `it may not be empty: cannot list ${firstNames(listing.unreadable)}` };
  if (listing.down.length > 0) return { pending: `it may not be empty: ${firstNames(listing.down)}` };
  if (expiring.length > 0) return { pending: `it waits to see whether anyone still renews ${firstNames(expiring)}` };
  return due.length > 0 ? { pending: `it waits for the deletion of ${firstNames(due)}` } : undefined;
}

/** What a Namespace or CRD has in it, apart from what the platform puts there and what comes with an owner. */
export async function contentsOf(connection: Connection, ref: ObjectRef, live: KubeObject): Promise<Content[]> {
  const { contents } = await (isCrd(ref) ? listCrdContents : listNamespaceContents)(connection, ref, live);
  const isPlatforms = platformObjectsAmong(contents);
  return contents.filter((content) => !hasOwner(content) && !isControllerMade(content, isPlatforms));
}

/** Like `checkCascade`, for the Namespaces and CRDs that a deletion takes along. */
export async function checkTakenCascades(
  connection: Connection,
  taken: Taken[],
  options: CascadeOptions,
): Promise<{ held: string } | { pending: string } | undefined> {
  const containers = taken.map(({ entry }) => entry).filter(({ ref }) => isContainer(ref));
  const going = new Set(containers.length > 0 ? taken.map(({ entry }) => entry.key) : []);
  const obstacles = await pLimit(4).map(containers, async ({ ref, object }) => {
    const obstacle = await checkCascade(connection, ref, object, { ...options, goesWith: (key) => going.has(key) });
    const subject = `it takes along ${objectName(ref)}, and`;
    return (
      obstacle &&
      ('held' in obstacle ? { held: `${subject} ${obstacle.held}` } : { pending: `${subject} ${obstacle.pending}` })
    );
  });
  return obstacles.find((each) => each && 'held' in each) ?? obstacles.find(Boolean);
}

const LEASES = builtIn('coordination.k8s.io/v1', 'Lease');

const isMarked = (content: Content): boolean => !isDerived(content) && keepMarker(content.metadata) !== undefined;

/** A Lease that was applied, or is marked to be kept, counts like any other object. */
const isLease = (content: Content): boolean =>
  isKind(content.ref, LEASES) && !ownFields(content.metadata) && !isMarked(content);

async function stateOfLease(
  connection: Connection,
  { ref }: Content,
  { claims, signal, before }: CascadeOptions,
): Promise<ReturnType<typeof leaseState>> {
  const lease = await connection.get(LEASES, ref, { signal });
  if (!lease || !before) return lease ? leaseState(lease) : 'free';
  if (isExpired(lease)) return 'free';
  // Its holder goes if it runs in this Namespace, or is an orphan. Of any other, the step finds out.
  const holders = namesInHolder(lease).flatMap((name) => before.named(name).filter(isStandingWorkload));
  const outside = holders.filter((holder) => holder.ref.namespace !== ref.namespace).map(({ key }) => key);
  if (holders.length === 0) return outlastsWait(lease) ? 'renewed' : 'unclear';
  return outside.length < holders.length || (await claims(outside)).some(({ due }) => due) ? 'free' : 'renewed';
}

/** Helm's record of a release is claimed by whoever claims that release. */
function claimKeyOf({ key, ref, metadata }: Content): string {
  const { owner, name: release } = metadata.labels ?? {};
  const isRecord = ref.kind === 'Secret' && owner === 'helm' && ref.name.startsWith('sh.helm.release.');
  return isRecord && release ? baseKeyOf(releaseKey({ ...ref, release })) : key;
}

/**
 * Whether the object has an owner reference that counts. It does not count on an object that Coppice applied: without a
 * claim, that object was abandoned and is meant to stay.
 */
const hasOwner = ({ metadata }: Content): boolean =>
  Boolean(metadata.ownerReferences?.length) && !ownFields(metadata) && !ownsItself(metadata);

/**
 * Whether someone else is already deleting the object. A terminating object that Coppice or Helm created does not
 * count: without a claim, it is a stuck deletion that a person skipped, so it still holds its Namespace or CRD.
 */
const isDeletedByOthers = ({ metadata }: Content): boolean =>
  Boolean(metadata.deletionTimestamp) && !ownFields(metadata) && !metadata.annotations?.[RELEASE_NAME];

/** What a hook left behind is of no use once nothing else is in the Namespace, unless it has data or is to be kept. */
const isHookLeftover = ({ ref, metadata }: Content): boolean =>
  ownFields(metadata, HOOK_MANAGER) !== undefined && ref.kind !== 'PersistentVolumeClaim' && !keepMarker(metadata);

function isControllerMade(content: Content, isPlatforms: (content: Content) => boolean): boolean {
  const { ref, metadata } = content;
  if (isRecreated(ref, metadata)) return true;
  // An object that Coppice applied and no installation claims was abandoned, so it is meant to stay.
  if (ownFields(metadata)) return false;
  if (isPlatforms(content)) return true;
  // Endpoints are the only ownerless objects of the control plane that are safe to lose. A StatefulSet's
  // PersistentVolumeClaims have no owner either, and contain data.
  return ref.kind === 'Endpoints' && metadata.managedFields?.every(isControlPlane) === true;
}

const isControlPlane = ({ manager }: ManagedFields): boolean =>
  manager === 'kube-controller-manager' || manager === 'k3s';

const isEvent = ({ group, kind }: Resource): boolean => kind === 'Event' && (group === '' || group === 'events.k8s.io');

async function listNamespaceContents(
  connection: Connection,
  ref: ObjectRef,
  _: KubeObject,
  signal?: AbortSignal,
): Promise<Listing> {
  const { resources, down } = await connection.discovery.catalogue();
  const kinds = resources.filter(
    (each) => each.namespaced && each.verbs.includes('list') && each.verbs.includes('delete') && !isEvent(each),
  );
  const listing = await listAll(connection, kinds, { cluster: ref.cluster, namespace: ref.name, signal });
  for (const part of down) listing.down.push(await describeOutage(connection, part, signal));
  return listing;
}

async function listCrdContents(
  connection: Connection,
  ref: ObjectRef,
  given: KubeObject,
  signal?: AbortSignal,
): Promise<Listing> {
  // A plan has only the metadata.
  const crd = 'spec' in given ? given : await connection.get(builtIn(`${CRD.group}/v1`, CRD.kind), ref, { signal });
  if (!crd) return { contents: [], unreadable: [], down: [] };
  const resource = definedBy(crd);
  if (!isTrue(crd, 'Established')) return { contents: [], unreadable: [], down: [] };
  if (!resource.version)
    return { contents: [], unreadable: [`${kindName(resource)} (no version is served)`], down: [] };
  return listAll(connection, [resource], { cluster: ref.cluster, signal });
}

async function listAll(
  connection: Connection,
  kinds: Resource[],
  { cluster, ...where }: { cluster: string; namespace?: string; signal?: AbortSignal },
): Promise<Listing> {
  const listing: Listing = { contents: [], unreadable: [], down: [] };
  await pLimit(8).map(kinds, async (resource) => {
    try {
      for (const { metadata } of await connection.list(resource, { ...where, metadataOnly: true })) {
        const { group, kind } = resource;
        const ref = { cluster, group, kind, namespace: metadata.namespace ?? '', name: metadata.name };
        listing.contents.push({ key: objectKey(ref), ref, metadata });
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === 403) listing.unreadable.push(`${kindName(resource)} (forbidden)`);
      else listing.down.push(`${kindName(resource)} cannot be listed (${error.message})`);
    }
  });
  return listing;
}

const API_SERVICES = builtIn('apiregistration.k8s.io/v1', 'APIService');

async function describeOutage(
  connection: Connection,
  part: Catalogue['down'][number],
  signal?: AbortSignal,
): Promise<string> {
  const name = `${part.version}.${part.group}`;
  const service = await connection.get(API_SERVICES, { name }, { signal }).catch(() => undefined);
  const available = service && conditionOf(service, 'Available');
  const detail = available?.status === 'False' ? describeCondition(available) : part.reason;
  return `discovery of APIService ${name} fails: ${detail}`;
}
