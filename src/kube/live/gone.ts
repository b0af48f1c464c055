import type { Connection, Place } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { named, watchObjects } from '../api/watch.js';

/**
 * Waits, with one watch, until the object with this uid no longer exists. Returns true then, and false if `signal` aborts
 * first. Throws if the server refuses the watch. Confirm the cluster before treating the object as gone.
 */
export async function untilGone(
  connection: Connection,
  resource: Resource,
  { namespace, name, uid }: Place & { uid: string },
  signal: AbortSignal,
): Promise<boolean> {
  const stopping = new AbortController();
  const selection = { namespace, fieldSelector: named(name), signal: AbortSignal.any([signal, stopping.signal]) };
  let exists = false;
  const { ended } = await watchObjects(connection, resource, selection, ({ type, object }) => {
    if (object.metadata.uid !== uid) return;
    exists = type === 'changed';
    if (!exists) stopping.abort();
  });
  if (!exists) stopping.abort();
  const refusal = await ended;
  if (refusal) throw refusal;
  return !exists;
}
