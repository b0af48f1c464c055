import {
  ignoring,
  isCustomResource,
  kindOf,
  type LiveObject,
  type ObjectRef,
  type OwnerReference,
  PODS,
  type Resource,
} from '../../../kube/index.js';
import type { Site } from '../release/history.js';
import type { Present } from '../release/present.js';
import type { Work } from '../release/work.js';
import type { PodOwners } from '../schema.js';

/** Workloads own Pods, and any custom resource may, through its operator. */
const mayOwnPods = ({ group, kind }: ObjectRef): boolean =>
  group === 'apps' || group === 'batch' || kind === 'ReplicationController' || isCustomResource({ group, kind });

/** Adds the Pods of these objects to those that the uninstall waits for. Returns true if the handle must be saved. */
export async function trackPods(work: Work, leaving: Present[]): Promise<boolean> {
  const { namespaces = [], uids = [] } = work.handle.podOwners ?? {};
  const tracked = new Set(uids);
  const owners = leaving.filter(({ ref, live }) => mayOwnPods(ref) && !tracked.has(live.metadata.uid));
  if (owners.length === 0) return false;
  const found = await findPods(work, {
    namespaces: [...new Set([...namespaces, ...owners.map(({ ref }) => ref.namespace || work.spec.namespace)])],
    uids: [...uids, ...owners.map(({ live }) => live.metadata.uid)],
  });
  work.handle.podOwners = found.owners;
  return true;
}

/** The tracked Pods that still exist. */
export async function remainingPods(work: Work): Promise<Omit<Present, 'key'>[]> {
  if (!work.handle.podOwners) return [];
  const { pods } = await findPods(work, work.handle.podOwners);
  if (pods.length === 0) delete work.handle.podOwners;
  return pods.map((live) => {
    const { name, namespace = '' } = live.metadata;
    return { ref: { cluster: work.spec.cluster, group: '', kind: 'Pod', namespace, name }, resource: PODS, live };
  });
}

/**
 * Returns the Pods that descend from these owners, and the owners together with all that is in between, such as
 * ReplicaSets. A ReplicaSet is gone before its Pods have stopped, so its uid must be recorded before the deletion.
 *
 * Foreground deletion would need none of this, but it never ends without a garbage collector and it sends every
 * object through that controller's rate limit.
 */
async function findPods(site: Site, owners: PodOwners): Promise<{ pods: LiveObject[]; owners: PodOwners }> {
  const uids = new Set(owners.uids);
  const pods = await Promise.all(owners.namespaces.map((namespace) => podsIn(site, namespace, uids)));
  return { pods: pods.flat(), owners: { namespaces: owners.namespaces, uids: [...uids] } };
}

async function podsIn({ connection, signal }: Site, namespace: string, doomed: Set<string>): Promise<LiveObject[]> {
  const lists = new Map<string, Map<string, LiveObject>>();
  const visited = new Set<string>();

  const list = (resource: Resource): Promise<LiveObject[]> =>
    connection.list(resource, { namespace, metadataOnly: true, signal });
  const find = async ({ apiVersion, kind, uid }: OwnerReference): Promise<LiveObject | undefined> => {
    const type = `${apiVersion}/${kind}`;
    if (!lists.has(type)) {
      const resource = await connection.discovery.anyVersion(kindOf({ apiVersion, kind }));
      // A stranger's Pod may have an owner of a kind that this account cannot list.
      const objects = (resource?.namespaced && (await list(resource).catch(ignoring(403)))) || [];
      lists.set(type, new Map(objects.map((object) => [object.metadata.uid, object])));
    }
    return lists.get(type)?.get(uid);
  };
  // The garbage collector takes an object only once all of its owners have gone.
  const descends = async ({ metadata: { ownerReferences = [] } }: LiveObject): Promise<boolean> => {
    for (const owner of ownerReferences) {
      if (doomed.has(owner.uid)) continue;
      if (visited.has(owner.uid)) return false;
      visited.add(owner.uid);
      const object = await find(owner);
      if (!object || !(await descends(object))) return false;
      doomed.add(owner.uid);
    }
    return ownerReferences.length > 0;
  };

  const pods: LiveObject[] = [];
  for (const pod of await list(PODS)) if (await descends(pod)) pods.push(pod);
  return pods;
}
