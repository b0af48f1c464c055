import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import type { LiveObject } from '../objects/object.js';

const EVENTS: Resource = { group: '', version: 'v1', kind: 'Event', plural: 'events', namespaced: true, verbs: [] };

/** Returns the Events about the object with this uid, or none if the account may not list them. */
export async function eventsAbout(
  connection: Connection,
  namespace: string | undefined,
  uid: string,
  signal?: AbortSignal,
): Promise<LiveObject[]> {
  const selection = { namespace, fieldSelector: `involvedObject.uid=${uid}`, signal };
  return (await connection.list(EVENTS, selection).catch(ignoring(403))) ?? [];
}
