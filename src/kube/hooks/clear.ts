import type { Claim } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import { findPresent } from '../live/present.js';
import { HOOK_MANAGER, objectName, ownFields } from '../objects/object.js';
import { deleteHook } from './objects.js';

/** Deletes what delete hooks have left under these keys, which no later run would know of. Returns what that waits for. */
export async function clearHooks(
  connection: Connection,
  keys: string[],
  step: { signal: AbortSignal; claims(keys: string[]): Promise<Claim[]> },
): Promise<string | undefined> {
  const claimed = new Set((keys.length > 0 ? await step.claims(keys) : []).map(({ key }) => key));
  const unclaimed = keys.filter((key) => !claimed.has(key));
  const context = { claims: (each: string[]) => step.claims(each), signal: step.signal };
  for (const { ref, resource, live } of await findPresent(connection, unclaimed, step.signal)) {
    if (!ownFields(live.metadata, HOOK_MANAGER)) continue;
    const fate = await deleteHook(connection, resource, ref, live.metadata.uid, context);
    if (typeof fate === 'object') return `${objectName(ref)}: ${fate.pending}`;
  }
  return undefined;
}
