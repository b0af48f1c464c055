import { setTimeout as sleep } from 'node:timers/promises';
import { apiVersionOf, type LiveObject } from '../objects/object.js';
import { type Connection, kindPath } from './connection.js';
import type { Resource } from './discovery.js';
import { ApiError, hasCode, type Status } from './errors.js';

export interface Selection {
  /** If this is undefined, all namespaces are watched. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface Change {
  /**
   * `deleted` comes with the object's final state. `missed` means that the object was deleted while the watch had
   * expired: it comes with the last state that was seen, and the final state is unknown.
   */
  type: 'changed' | 'deleted' | 'missed';
  object: LiveObject;
}

export interface Watch {
  /** Resolves when the watch has ended: with the error if the server refused it, else with undefined. Never rejects. */
  ended: Promise<unknown>;
}

type WatchEvent = { type: string; object: LiveObject & Status & { code: number } };

/** Each request is ended by the server before the client's time-out for a silent response, and is then renewed. */
const REQUEST_SECONDS = 50;
const RECONNECT_MS = 500;

/** The field selector for the object of this name. */
export const named = (name: string): string => `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;

/** Yields the events of one watch request. Throws an ApiError with code 410 if `resourceVersion` has expired. */
export async function* eventsSince(
  connection: Connection,
  resource: Resource,
  { namespace, labelSelector, fieldSelector }: Selection,
  { resourceVersion, seconds, signal }: { resourceVersion: string; seconds: number; signal: AbortSignal },
): AsyncGenerator<WatchEvent> {
  const query = new URLSearchParams({
    watch: 'true',
    allowWatchBookmarks: 'true',
    resourceVersion,
    timeoutSeconds: String(seconds),
    ...(labelSelector && { labelSelector }),
    ...(fieldSelector && { fieldSelector }),
  });
  for await (const line of connection.transport.lines(`${kindPath(resource, namespace)}?${query}`, signal)) {
    const event = JSON.parse(line) as WatchEvent;
    if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object);
    yield event;
  }
}

/**
 * Reports each selected object, and then every change, until `signal` aborts or the connection is closed. It resolves
 * once the existing objects are reported, so no later change is lost. After a broken connection the watch resumes where
 * it was, and after its version has expired it lists again. With `from`, it starts at that object instead of a list.
 */
export async function watchObjects(
  connection: Connection,
  resource: Resource,
  { from, signal: given, ...selection }: Selection & { from?: LiveObject; signal: AbortSignal },
  report: (change: Change) => void,
): Promise<Watch> {
  const signal = AbortSignal.any([given, connection.transport.closing]);
  let known = new Map<string, LiveObject>(from ? [[from.metadata.uid, from]] : []);

  async function list(): Promise<string> {
    const { objects, resourceVersion } = await connection.snapshot(resource, { ...selection, signal });
    const before = known;
    // The entries of a list have no `apiVersion` and `kind` of their own.
    const type = { apiVersion: apiVersionOf(resource), kind: resource.kind };
    known = new Map(objects.map((object) => [object.metadata.uid, { ...object, ...type }]));
    for (const [uid, object] of before) if (!known.has(uid)) report({ type: 'missed', object });
    for (const [uid, object] of known) {
      if (before.get(uid)?.metadata.resourceVersion !== object.metadata.resourceVersion)
        report({ type: 'changed', object });
    }
    return resourceVersion;
  }

  async function keepWatching(start: string): Promise<unknown> {
    let resourceVersion: string | undefined = start;
    while (!signal.aborted) {
      try {
        resourceVersion ??= await list();
        const request = { resourceVersion, seconds: REQUEST_SECONDS, signal };
        for await (const { type, object } of eventsSince(connection, resource, selection, request)) {
          resourceVersion = object.metadata.resourceVersion as string;
          if (type === 'BOOKMARK') continue;
          if (type === 'DELETED') known.delete(object.metadata.uid);
          else known.set(object.metadata.uid, object);
          report({ type: type === 'DELETED' ? 'deleted' : 'changed', object });
        }
      } catch (error) {
        if (hasCode(error, 400, 403, 404, 405)) return error;
        // 504 is the answer to a version from the future, as after etcd was restored from a backup.
        if (hasCode(error, 410, 504)) resourceVersion = undefined;
      }
      await sleep(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
    }
    return undefined;
  }

  return { ended: keepWatching(from?.metadata.resourceVersion ?? (await list())) };
}
