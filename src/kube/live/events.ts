import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { builtIn } from '../objects/built-in.js';
import type { LiveObject } from '../objects/object.js';

const EVENTS = builtIn('v1', 'Event');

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
