import { isJsonObject, PermanentError, valueAt } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import { hasCode, ignoring } from '../api/errors.js';
import { abortable } from '../api/shared-call.js';
import { type CascadeOptions, checkCascade } from '../delete/cascade.js';
import { lossOf } from '../delete/data-loss.js';
import { passGate, surveySince } from '../delete/gate.js';
import { childrenOf, propagationFor } from '../delete/propagation.js';
import { withoutDuplicates } from '../fields/lenient.js';
import { dataOwnedBy } from '../graph/data.js';
import type { Located } from '../live/locate.js';
import { stubOf } from '../live/scene.js';
import { PODS } from '../objects/built-in.js';
import { isCustomResource } from '../objects/kinds.js';
import { type KubeObject, kindName, type LiveObject, type ObjectRef } from '../objects/object.js';
import { addressesOf, withoutNodePorts } from './addresses.js';

const SHARED_MS = 1000;

/**
 * Throws the server's refusal unless `object` could be created once `live` is gone. The server validates a new object
 * before it looks for an existing one, so "already exists" is the answer for a valid object.
 */
export async function validateReplacement(
  connection: Connection,
  { resource, live }: Located,
  object: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  const { uid: _uid, resourceVersion: _version, ...metadata } = object.metadata;
  const body = withoutNodePorts(withoutDuplicates({ ...object, metadata }), addressesOf(live));
  await connection.dryRunCreate(resource, body, signal).catch((error: unknown) => {
    // A quota still counts the old object.
    const isValid = hasCode(error, 409) || (hasCode(error, 403) && error.message.includes('exceeded quota'));
    if (!isValid) throw error;
  });
}

/** Throws unless deleting the object would take nothing else of value with it. */
export async function checkReplacementCascade(
  connection: Connection,
  ref: ObjectRef,
  live: LiveObject,
  options: CascadeOptions & { since?: number },
): Promise<void> {
  // A StatefulSet is replaced without what it owns.
  if (kindName(ref) === 'StatefulSet.apps') return;
  const passage = await passGate(connection, ref, live.metadata.uid, { ...options, isTransient: true });
  const obstacle = 'taken' in passage ? await checkCascade(connection, ref, live, options) : passage;
  if (!obstacle) return;
  if ('pending' in obstacle) throw new Error(`it cannot be replaced yet: ${obstacle.pending}`);
  throw new PermanentError(`it cannot be replaced: ${obstacle.held}`);
}

/** Requests the deletion of an object that `successor` replaces. A StatefulSet leaves its Pods and claims behind. */
export async function deleteReplaced(
  connection: Connection,
  found: Located,
  successor: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  const { resource, live } = found;
  const keepsPods = kindName(resource) === 'StatefulSet.apps';
  if (keepsPods) await relabelPods(connection, found, successor, signal);
  const propagationPolicy = keepsPods ? 'Orphan' : await propagationFor(connection, found, signal);
  const options = { preconditions: { uid: live.metadata.uid }, propagationPolicy } as const;
  await connection.delete(resource, live.metadata, options, signal).catch(ignoring(404, 409));
}

/** A new StatefulSet adopts only Pods that match its selector, and cannot create others while these have the names. */
async function relabelPods(
  connection: Connection,
  found: Located,
  successor: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  const labels = valueAt(successor, ['spec', 'selector', 'matchLabels']);
  if (!isJsonObject(labels)) return;
  for (const { metadata } of (await childrenOf(connection, found, signal)) ?? []) {
    if (Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value)) continue;
    await connection.patch(PODS, metadata, { metadata: { labels } }, signal).catch(ignoring(404));
  }
}

/** The data that a replacement destroys: by the object's kind, or in what it takes along. */
export async function lossOfReplacing(
  connection: Connection,
  ref: ObjectRef,
  live: LiveObject,
  signal?: AbortSignal,
): Promise<string | undefined> {
  if (lossOf(ref) || kindName(ref) === 'StatefulSet.apps') return lossOf(ref);
  const root = { ...stubOf(ref), object: live };
  // Built-in objects seldom own data and may be replaced by the hundred, so they share their lists.
  const survey = surveySince(connection, ref.cluster, isCustomResource(ref) ? undefined : Date.now() - SHARED_MS);
  return dataOwnedBy(await abortable(survey.around([root]), signal, 'the cluster'), root);
}
