import { LRUCache } from 'lru-cache';
import type { Connection, Place } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { eventsSince, named, watchObjects } from '../api/watch.js';
import type { LiveObject } from '../objects/object.js';
import type { Located } from './locate.js';

/** What a caller last saw of an object. Before the object is created, `resourceVersion` is that of a list. */
export type Seen = { uid?: string; resourceVersion?: string };

interface Follower {
  resource: Resource;
  /** The newest state that the watch has reported. */
  object: LiveObject;
  state: 'watching' | 'deleted' | 'broken';
  /** The version that `follow` last returned. A caller that knows another one may have written the object since. */
  returned: string;
  readAt: number;
  stop: AbortController;
  wake?: () => void;
}

/** The object is read this often even while it is watched, in case a proxy holds back the events. */
const REREAD_MS = 10_000;

/** By uid. A watch ends when nobody has asked for its object for a while. */
const followers = new LRUCache<string, Follower>({
  max: 500,
  ttl: 15_000,
  updateAgeOnGet: true,
  ttlAutopurge: true,
  dispose: ({ stop }) => stop.abort(),
});

/**
 * Reads an object that the caller is waiting on. The first call starts a watch, which answers the following calls
 * without a request. Returns undefined if the object does not exist. An account that may not watch is served by reads.
 */
export async function follow(
  connection: Connection,
  resource: Resource,
  place: Place,
  seen: Seen,
  signal?: AbortSignal,
): Promise<LiveObject | undefined> {
  const follower = followers.get(seen.uid ?? '');
  if (follower?.state === 'watching' && follower.returned === seen.resourceVersion) {
    follower.returned = follower.object.metadata.resourceVersion;
    if (Date.now() - follower.readAt < REREAD_MS) return follower.object;
  }
  const live = await connection.get(resource, place, { signal });
  if (live && live.metadata.uid === seen.uid) startFollowing(connection, resource, live);
  return live;
}

/** Watches the object from this state on, so that `follow` and `finalState` can answer without a request. */
export function startFollowing(connection: Connection, resource: Resource, live: LiveObject): void {
  const { uid, resourceVersion, namespace, name } = live.metadata;
  const fresh = { returned: resourceVersion, readAt: Date.now() };
  const existing = followers.get(uid);
  if (existing?.state === 'broken' || existing?.object.metadata.resourceVersion === resourceVersion) {
    Object.assign(existing, fresh);
    return;
  }
  const follower: Follower = { ...fresh, resource, object: live, state: 'watching', stop: new AbortController() };
  followers.set(uid, follower);
  const selection = { namespace, fieldSelector: named(name), from: live, signal: follower.stop.signal };
  watchObjects(connection, resource, selection, ({ type, object }) => {
    if (object.metadata.uid !== uid) return;
    follower.object = object;
    follower.wake?.();
    if (type === 'changed') return;
    follower.state = type === 'deleted' ? 'deleted' : 'broken';
    follower.stop.abort();
  })
    .then(({ ended }) => ended)
    .finally(() => {
      if (follower.state === 'watching') follower.state = 'broken';
    });
}

/** Calls `wake` when a followed object changes, or at once if it has changed since `follow` last returned it. */
export function wakeOnChange(uid: string | undefined, wake: (() => void) | undefined): void {
  const follower = followers.get(uid ?? '');
  if (!follower || follower.state === 'broken') return;
  follower.wake = wake;
  if (follower.returned !== follower.object.metadata.resourceVersion) wake?.();
}

/** Returns the object if a watch shows that it is still terminating. Sends no request. */
export function stillTerminating(uid: string | undefined): Located | undefined {
  const follower = followers.get(uid ?? '');
  if (follower?.state !== 'watching' || Date.now() - follower.readAt >= REREAD_MS) return undefined;
  follower.returned = follower.object.metadata.resourceVersion;
  return follower.object.metadata.deletionTimestamp
    ? { resource: follower.resource, live: follower.object }
    : undefined;
}

/** Ends the watch on an object that the caller no longer waits on. */
export const stopFollowing = (uid: string): void => void followers.delete(uid);

/** Returns the version from which `finalState` can find an object that is about to be created, if the account may list. */
export async function currentVersion(
  connection: Connection,
  resource: Resource,
  { namespace, name }: Place,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const options = { namespace, fieldSelector: named(name), metadataOnly: true, signal };
  return (await connection.snapshot(resource, options).catch(ignoring(403, 405)))?.resourceVersion;
}

/**
 * Returns the state in which an object that no longer exists was deleted. If this process was not watching, it replays
 * the server's history from `seen`, which reaches back a few minutes. Returns undefined if that has no such deletion.
 */
export async function finalState(
  connection: Connection,
  resource: Resource,
  { namespace, name }: Place,
  { uid, resourceVersion }: Seen,
  signal: AbortSignal,
): Promise<LiveObject | undefined> {
  const follower = followers.get(uid ?? '');
  if (follower?.state === 'deleted') return follower.object;
  if (!resourceVersion) return undefined;
  // With a uid the deletion is certain to be in the history, and the wait only covers a server whose cache lags.
  const request = { resourceVersion, seconds: uid ? 5 : 1, signal };
  const events = eventsSince(connection, resource, { namespace, fieldSelector: named(name) }, request);
  let wanted = uid;
  try {
    for await (const { type, object } of events) {
      // Without a uid, the wanted object is the first one created since, and not a predecessor that was still going.
      if (type === 'ADDED') wanted ??= object.metadata.uid;
      if (type === 'DELETED' && wanted === object.metadata.uid) return object;
    }
  } catch (error) {
    ignoring(403, 405, 410, 504)(error);
  }
  return undefined;
}
