// The end of a deletion: waiting for the object, and then for what it takes along.
import {
  type Connection,
  deleteRegistered,
  type Follower,
  finalizersOf,
  firstRemaining,
  type Located,
  noteGone,
  objectName,
  pendingDeletion,
  refOf,
  removeFinalizer,
} from '../../kube/index.js';
import { valueAt } from '../../model/core/index.js';
import type { Deleted } from '../contract/index.js';
import type { ObjectStep } from './step.js';

export const followersIn = ({ handle }: ObjectStep): Follower[] => (valueAt(handle, ['followers']) ?? []) as Follower[];

/** What a terminating object waits for, with the controllers of its finalizers where the cluster tells. */
export async function explainWait(connection: Connection, { spec }: ObjectStep, found: Located) {
  return pendingDeletion(found.live, await finalizersOf(connection, spec.cluster, found).catch(() => undefined));
}

/** For an object that is gone. */
export async function awaitFollowers(
  connection: Connection,
  step: ObjectStep,
  followers: Follower[],
): Promise<Deleted> {
  const { signal, finalizer } = step;
  noteGone(step.uid, refOf(step.spec));
  await deleteRegistered(connection, followers, signal);
  const remaining = await firstRemaining(connection, step.uid, followers, signal);
  if (!remaining) return 'gone';
  const { ref, resource, live } = remaining;
  const subject = `it takes along ${objectName(ref)}`;
  if (!live.metadata.deletionTimestamp) return { pending: `${subject}, which the cluster has yet to delete` };
  if (finalizer) await removeFinalizer(connection, resource, live, finalizer, signal);
  const { pending, cause } = await explainWait(connection, step, remaining);
  return { pending: `${subject}: ${pending}`, cause };
}
