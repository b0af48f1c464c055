import { hasCode, ignoring } from '../api/errors.js';
import { afterOwnerChanges } from '../fields/owners.js';
import { GUEST_MANAGER, type KubeObject, type LiveObject } from '../objects/object.js';
import { immutableFields } from './immutable.js';
import { asSent, type Endpoint, send } from './send.js';
import { type Intent, planUpdate } from './update.js';

/** Returns the object as an apply would leave it, or throws the server's refusal. Changes nothing. */
export async function dryRun(
  endpoint: Endpoint,
  intent: Intent,
  live: LiveObject | undefined,
  isLeaving?: (key: string) => Promise<boolean>,
): Promise<KubeObject> {
  const { connection, resource, signal } = endpoint;
  const { object } = intent.spec;
  if (!live || intent.isBorrowed?.(live)) {
    return send(endpoint, asSent(object, resource), { manager: live && GUEST_MANAGER, dryRun: true });
  }
  const { owners, body } = await planUpdate(endpoint, intent, live, isLeaving);
  if (!owners) return send(endpoint, body, { dryRun: true });

  // The real update first changes the owners of fields, which a dry run cannot do. So the fields that it would remove
  // are removed here, and the server checks the rest as a whole object.
  const check = (whole: KubeObject): Promise<LiveObject> => {
    const { managedFields: _, ...metadata } = { ...whole.metadata, resourceVersion: live.metadata.resourceVersion };
    return connection.dryRunUpdate(resource, { ...whole, metadata }, signal);
  };
  let merged: KubeObject;
  try {
    merged = afterOwnerChanges(await send(endpoint, body, { dryRun: true }), owners);
  } catch (error) {
    if (!hasCode(error, 422) || immutableFields(error, object, live).length > 0) throw error;
    // The refusal may be about a field that would be gone by then. The manifest alone shows whether it is.
    return check(body).catch((second: unknown) =>
      hasCode(second, 422) && immutableFields(second, object, live).length === 0 ? Promise.reject(second) : body,
    );
  }
  return (await check(merged).catch(ignoring(403, 409))) ?? merged;
}

/** Whether the manifest has values that are known only when it is applied, so that a dry run says little about it. */
export const hasPlaceholders = (object: KubeObject): boolean => JSON.stringify(object).includes('${{');
