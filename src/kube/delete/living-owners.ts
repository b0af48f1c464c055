import { cached, passingOver } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import { ApiError } from '../api/errors.js';
import {
  kindOf,
  type Metadata,
  type ObjectRef,
  type OwnerReference,
  objectKey,
  objectName,
  parseApiVersion,
} from '../objects/object.js';

export interface Doom {
  /** The uids of the Namespace or CRD that is being deleted, and of all that it contains. */
  uids: ReadonlySet<string | undefined>;
  claims(keys: string[]): Promise<Claim[]>;
  signal?: AbortSignal;
}

/**
 * Makes a function that returns the name of an owner that will outlive this object, or undefined if all of its owners
 * are gone or going. An owner is going if it is terminating, due for deletion, or owned only by what is going.
 */
export function livingOwnerFinder(
  connection: Connection,
  { uids, claims, signal }: Doom,
): (ref: ObjectRef, metadata: Metadata) => Promise<string | undefined> {
  const answers = new Map<string, Promise<string | undefined>>();

  async function ifLiving(child: ObjectRef, owner: OwnerReference, path: string[]): Promise<string | undefined> {
    const { group } = parseApiVersion(owner.apiVersion);
    const resource = await connection.discovery.anyVersion(kindOf(owner));
    if (!resource || (resource.namespaced && !child.namespace)) return undefined;
    const namespace = resource.namespaced ? child.namespace : '';
    const ref = { cluster: child.cluster, group, kind: owner.kind, namespace, name: owner.name };
    const live = await connection.get(resource, ref, { metadataOnly: true, signal });
    if (live?.metadata.uid !== owner.uid || live.metadata.deletionTimestamp) return undefined;
    const claimed = await claims([objectKey(ref)]);
    if (claimed.length > 0) return claimed.every(({ due }) => due) ? undefined : objectName(ref);
    const isOwned = (live.metadata.ownerReferences?.length ?? 0) > 0;
    return isOwned && !(await find(ref, live.metadata, [...path, owner.uid])) ? undefined : objectName(ref);
  }

  async function find(
    ref: ObjectRef,
    { ownerReferences = [] }: Metadata,
    path: string[] = [],
  ): Promise<string | undefined> {
    for (const owner of ownerReferences) {
      const name = `${owner.kind}/${owner.name}`;
      if (uids.has(owner.uid)) continue;
      // Objects that own each other keep each other alive.
      if (path.includes(owner.uid)) return name;
      // An owner that cannot be read may well be alive.
      const ifUnread = (error: unknown): string => passingOver(ApiError)(error) ?? name;
      const answer = cached(answers, owner.uid, () => ifLiving(ref, owner, path).catch(ifUnread));
      if (await answer) return answer;
    }
    return undefined;
  }
  return find;
}
