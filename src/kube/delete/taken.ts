// An orphan is gone only when what it takes along is.
import pLimit from 'p-limit';
import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { isDeployed } from '../fields/owners.js';
import { isDerived } from '../graph/holds.js';
import type { Taken } from '../graph/takes.js';
import { type Located, locate } from '../live/locate.js';
import { uidOf } from '../live/scene.js';
import { type ObjectRef, parseObjectKey } from '../objects/object.js';
import { isKnownGone, noteGone } from './gate.js';
import { isWorkload } from './propagation.js';

/** What is recorded of an object that is taken along. Once its owner is gone, nothing else leads to it. */
export type Follower = { key: string; uid: string; how: Taken['how'] };

const AT_ONCE = 8;

/** A workload's deletion waits for its Pods by itself, and the rest of what Kubernetes derives does nothing. */
export const followersOf = (root: ObjectRef, taken: Taken[]): Follower[] =>
  taken
    .filter(({ entry }) => !isDerived(entry) || (!isWorkload(root) && entry.ref.kind === 'Pod'))
    .map(({ entry, how }) => ({ key: entry.key, uid: uidOf(entry), how }));

/** Deletes what a controller has registered for itself. It may do so again for as long as it runs. */
export async function deleteRegistered(
  connection: Connection,
  followers: Follower[],
  signal: AbortSignal,
): Promise<void> {
  for (const { key } of followers.filter(({ how }) => how === 'registered')) {
    const found = await locate(connection, parseObjectKey(key) as ObjectRef, signal);
    if (!found || found.live.metadata.deletionTimestamp || isDeployed(found.live.metadata)) continue;
    const { metadata } = found.live;
    const options = { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' } as const;
    await connection.delete(found.resource, metadata, options, signal).catch(ignoring(404, 409));
  }
}

/** Returns one of the followers of the deleted object `uid` that is still to go. */
export async function firstRemaining(
  connection: Connection,
  uid: string | undefined,
  followers: Follower[],
  signal: AbortSignal,
): Promise<(Located & { ref: ObjectRef }) | undefined> {
  const going = new Set([uid, ...followers.map((follower) => follower.uid)]);
  let remaining: (Located & { ref: ObjectRef }) | undefined;
  await pLimit(AT_ONCE).map(followers, async (follower) => {
    if (remaining || isKnownGone(follower.uid)) return;
    const ref = parseObjectKey(follower.key) as ObjectRef;
    const found = await locate(connection, ref, signal).then((located) => ({ located }), ignoring(403));
    if (!found) return;
    if (found.located?.live.metadata.uid !== follower.uid) return noteGone(follower.uid, ref);
    const { deletionTimestamp, ownerReferences = [] } = found.located.live.metadata;
    // An owner's finalizer may have set it free, or it has a further owner that is still there.
    const isCollected =
      ownerReferences.length > 0 && ownerReferences.every((owner) => going.has(owner.uid) || isKnownGone(owner.uid));
    const isReclaimed = follower.how === 'provisioned' && isReclaiming(found.located);
    if (deletionTimestamp || isCollected || isReclaimed) remaining ??= { ...found.located, ref };
  });
  return remaining;
}

const isReclaiming = ({ live }: Located): boolean =>
  (live.spec as { persistentVolumeReclaimPolicy?: string }).persistentVolumeReclaimPolicy === 'Delete';
