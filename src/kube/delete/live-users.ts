import { LRUCache } from 'lru-cache';
import { MultiMap, valueAt } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { sharedDeadline } from '../api/shared-call.js';
import { builtIn, JOBS, PODS } from '../objects/built-in.js';
import { isTrue } from '../objects/conditions.js';
import {
  type GroupKind,
  kindName,
  kindOf,
  type LiveObject,
  type Metadata,
  type ObjectRef,
  objectKey,
  objectName,
} from '../objects/object.js';
import { referencesOf } from '../order/references.js';

const STATEFUL_SETS = builtIn('apps/v1', 'StatefulSet');
const WORKLOADS = [
  builtIn('apps/v1', 'Deployment'),
  STATEFUL_SETS,
  builtIn('apps/v1', 'DaemonSet'),
  builtIn('batch/v1', 'CronJob'),
  JOBS,
  PODS,
];
const INGRESSES = builtIn('networking.k8s.io/v1', 'Ingress');
const BINDINGS = builtIn('rbac.authorization.k8s.io/v1', 'RoleBinding');

/** By the kind of an orphan, the kinds that are searched for references to it. */
const USER_KINDS = new Map<string, Resource[]>([
  ['ConfigMap', WORKLOADS],
  ['Secret', [...WORKLOADS, INGRESSES]],
  ['ServiceAccount', WORKLOADS],
  ['PersistentVolumeClaim', WORKLOADS],
  ['PriorityClass.scheduling.k8s.io', WORKLOADS],
  ['RuntimeClass.node.k8s.io', WORKLOADS],
  ['Service', [STATEFUL_SETS, INGRESSES]],
  ['IngressClass.networking.k8s.io', [INGRESSES]],
  ['Role.rbac.authorization.k8s.io', [BINDINGS]],
  ['ClusterRole.rbac.authorization.k8s.io', [BINDINGS, builtIn('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding')]],
]);

export const mayBeInUse = (kind: GroupKind): boolean => USER_KINDS.has(kindName(kind));

export interface UserSearch {
  /** Searches with the same scope, such as the deletions of one run, share their lists for a few seconds. */
  scope: string;
  claims(keys: string[]): Promise<Claim[]>;
  /** The applies are still to come, so this installation's objects count as the manifests have them, not as they are. */
  beforeAppliesOf?: string;
  /** Workloads may be in the middle of a rollout, so only their templates count and their Pods do not. */
  templatesOnly?: boolean;
  signal?: AbortSignal;
}

type User = { resource: Resource; namespace?: string; name: string };

/** The users in one Namespace, or in all, by the key of what they refer to. */
type Index = MultiMap<User>;

interface Lists {
  /** By the users' kind and Namespace. */
  indexes: Map<string, Promise<Index | undefined>>;
  /** By the orphans' kind and Namespace: the indexes of all kinds that can use them. */
  searched: Map<string, Promise<Index[]>>;
  namespaces: Set<string>;
}

/** With orphans in more Namespaces than this, one list for the whole cluster is cheaper. */
const NAMESPACES_LISTED_SINGLY = 8;
const MAX_OWNER_DEPTH = 5;

// With the default resolution, the cache would set a timer in every millisecond in which it is used.
const scopes = new LRUCache<string, Lists>({ max: 100, ttl: 10_000, ttlResolution: 0, ttlAutopurge: true });

/**
 * Returns why an orphan has to stay for a live object that refers to it, whatever the manifests say. Returns undefined
 * if there is no such object among the kinds that the account may list. Objects that are being deleted do not count.
 */
export async function whyInUse(
  connection: Connection,
  ref: ObjectRef,
  search: UserSearch,
): Promise<string | undefined> {
  if (!mayBeInUse(ref)) return undefined;
  const key = objectKey(ref);
  for (const index of await indexesFor(connection, ref, search.scope)) {
    for (const user of index.at(key)) {
      // The list may be some seconds old.
      const live = await connection.get(user.resource, user, { signal: search.signal }).catch(ignoring(403));
      const why = live && usesOf(ref.cluster, user.resource, live).get(key);
      if (!live || !why) continue;
      if (search.templatesOnly && user.resource.kind === 'Pod' && controllerOf(live.metadata)) continue;
      if (await isLeaving(connection, ref, user.resource, live.metadata, search)) continue;
      return `the live ${objectName(refTo(ref.cluster, user.resource, live.metadata))} still refers to it (${why})`;
    }
  }
  return undefined;
}

/** Returns a test that rules out the objects of this one's kind and Namespace to which nothing refers. */
export async function referredToBeside(
  connection: Connection,
  ref: ObjectRef,
  scope: string,
): Promise<(other: ObjectRef) => boolean> {
  const indexes = await indexesFor(connection, ref, scope);
  return (other) => indexes.some((index) => index.has(objectKey(other)));
}

/** The indexes, of those that are not empty, of all kinds that can use this object. */
function indexesFor(connection: Connection, ref: ObjectRef, searchScope: string): Promise<Index[]> {
  const scope = `${searchScope} ${ref.cluster} ${connection.context}`;
  const lists = scopes.get(scope) ?? { indexes: new Map(), searched: new Map(), namespaces: new Set() };
  if (lists.searched.size === 0) scopes.set(scope, lists);
  return once(lists.searched, `${kindName(ref)}/${ref.namespace}`, async () => {
    const reads = (USER_KINDS.get(kindName(ref)) ?? []).map((kind) => indexFor(connection, kind, ref, lists));
    await Promise.allSettled(reads);
    return (await Promise.all(reads)).filter((index): index is Index => Boolean(index?.size));
  });
}

/** Returns the result of `load` that is remembered under `id`. A failure is not remembered. */
function once<T>(known: Map<string, Promise<T>>, id: string, load: () => Promise<T>): Promise<T> {
  let result = known.get(id);
  if (!result) {
    result = load();
    known.set(id, result);
    result.catch(() => known.delete(id));
  }
  return result;
}

async function indexFor(
  connection: Connection,
  kind: Resource,
  ref: ObjectRef,
  lists: Lists,
): Promise<Index | undefined> {
  const inNamespace = (namespace: string): Promise<Index | undefined> =>
    once(lists.indexes, `${kind.plural}/${namespace}`, () => listUsers(connection, kind, ref.cluster, namespace));
  const hasMany = lists.namespaces.add(ref.namespace).size > NAMESPACES_LISTED_SINGLY;
  return (hasMany ? await inNamespace('') : undefined) ?? inNamespace(ref.namespace);
}

async function listUsers(
  connection: Connection,
  resource: Resource,
  cluster: string,
  namespace: string,
): Promise<Index | undefined> {
  const listed = await connection.list(resource, { namespace, signal: sharedDeadline() }).catch(ignoring(403, 404));
  if (!listed) return undefined;
  const index: Index = new MultiMap();
  for (const live of listed) {
    const user = { resource, namespace: live.metadata.namespace, name: live.metadata.name };
    for (const key of usesOf(cluster, resource, live).keys()) index.add(key, user);
  }
  return index;
}

const refTo = (cluster: string, { group, kind }: Resource, { namespace = '', name }: Metadata): ObjectRef => ({
  cluster,
  group,
  kind,
  namespace,
  name,
});

/** The keys of what a live object needs, each with the reason. A finished Job or Pod needs nothing. */
function usesOf(cluster: string, resource: Resource, live: LiveObject): Map<string, string> {
  const phase = valueAt(live, ['status', 'phase']);
  if (phase === 'Succeeded' || phase === 'Failed' || isTrue(live, 'Complete') || isTrue(live, 'Failed'))
    return new Map();
  const references = referencesOf({ key: '', ref: refTo(cluster, resource, live.metadata), object: live, context: '' });
  const required = references.filter(({ link }) => link.inferred === 'reference');
  return new Map(required.map(({ target, link }) => [objectKey(target), link.why ?? 'names it']));
}

const controllerOf = ({ ownerReferences = [] }: Metadata) =>
  ownerReferences.find(({ controller }) => controller) ?? ownerReferences[0];

/** Whether the user, or an owner that would take it along, is gone, terminating or due for deletion in this run. */
async function isLeaving(
  connection: Connection,
  orphan: ObjectRef,
  resource: Resource,
  metadata: Metadata,
  search: UserSearch,
  depth = 0,
): Promise<boolean> {
  const key = objectKey(refTo(orphan.cluster, resource, metadata));
  if (metadata.deletionTimestamp || key === objectKey(orphan)) return true;
  const claims = await search.claims([key]);
  if (claims.length > 0)
    return claims.every(
      ({ due, abandoning, installation }) => due || (installation === search.beforeAppliesOf && !abandoning),
    );
  const owner = controllerOf(metadata);
  if (!owner || depth === MAX_OWNER_DEPTH) return false;
  const ownerKind = await connection.discovery.anyVersion(kindOf(owner));
  if (!ownerKind) return true;
  const place = { namespace: metadata.namespace, name: owner.name };
  const read = connection.get(ownerKind, place, { metadataOnly: true, signal: search.signal });
  // An owner that the account may not read is taken to stay.
  const found = await read.then((live) => ({ live }), ignoring(403));
  if (!found) return false;
  if (found.live?.metadata.uid !== owner.uid) return true;
  return isLeaving(connection, orphan, ownerKind, found.live.metadata, search, depth + 1);
}
