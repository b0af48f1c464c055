import { randomInt } from 'node:crypto';
import { PermanentError, valueAt } from '../../model/core/index.js';
import type { Connection, Place } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { lossOf } from '../delete/data-loss.js';
import { type GateContext, passGate } from '../delete/gate.js';
import { whyKept } from '../delete/keep.js';
import { whyStillThere } from '../delete/terminating.js';
import { dataAmong } from '../graph/data.js';
import { runsToCompletion } from '../jobs/outcome.js';
import { nameOf } from '../live/scene.js';
import { CLAIMS } from '../objects/built-in.js';
import { isCustomResource } from '../objects/kinds.js';
import {
  HOOK_MANAGER,
  type KubeObject,
  type LiveObject,
  type ObjectRef,
  objectName,
  ownFields,
  refOf,
} from '../objects/object.js';
import { asSent, type Endpoint, send } from '../write/send.js';
import { hookOf } from './annotations.js';

const SUFFIX_CHARACTERS = 'bcdfghjklmnpqrstvwxz2456789';
const SUFFIX_LENGTH = 5;
const LONGEST_NAME = 63;

/**
 * Returns the hook's name, or makes one from its `generateName` as the server would. The name is chosen here so that it
 * can be saved before the object is created.
 */
export function chooseName({ metadata: { name, generateName = '' } }: KubeObject): string {
  if (name) return name;
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () => SUFFIX_CHARACTERS[randomInt(SUFFIX_CHARACTERS.length)]);
  return generateName.slice(0, LONGEST_NAME - SUFFIX_LENGTH) + suffix.join('');
}

/** Whether a live object was created as a hook, by Coppice or by another tool. */
export const wasHook = (live: LiveObject): boolean =>
  hookOf(live) !== undefined || ownFields(live.metadata, HOOK_MANAGER) !== undefined;

export function createHook(endpoint: Endpoint, hook: KubeObject, { name, namespace }: Place): Promise<LiveObject> {
  return send({ ...endpoint, manager: HOOK_MANAGER }, asSent(hook, endpoint.resource, { name, namespace }));
}

/** No delete policy takes an object with data or a keep marker. An old Job has to make room for the next one, though. */
export function isSpared({ apiVersion, kind, metadata }: LiveObject): boolean {
  const ref = refOf({ cluster: '', object: { apiVersion, kind, metadata } });
  return !runsToCompletion(ref) && (lossOf(ref) ?? whyKept(ref, metadata)) !== undefined;
}

/** The hooks of one phase follow each other closely, so they share their lists. */
const SHARED_MS = 1000;

type Fate = 'gone' | 'spared' | { pending: string };

/** `isNew`: the phase that is under way has made the object. */
type Context = Required<Pick<GateContext, 'claims' | 'signal'>> & { isNew?: boolean };

/** A hook is spared, too, for data or anything else that it would take along and that has to stay. */
async function askGate(
  connection: Connection,
  ref: ObjectRef,
  uid: string,
  context: Context,
): Promise<Fate | undefined> {
  const makesMore = isCustomResource(ref) || ref.kind === 'StatefulSet';
  // Most hooks last for seconds and own only Pods. Reading the cluster for each would slow every install.
  if (context.isNew && !makesMore && !(await ownsClaim(connection, ref, uid, context.signal))) return undefined;
  const since = makesMore || context.isNew ? undefined : Date.now() - SHARED_MS;
  const passage = await passGate(connection, ref, uid, { ...context, since, isTransient: true });
  if ('pending' in passage) return passage;
  const [data] = 'taken' in passage ? dataAmong(passage.taken) : [];
  const why =
    'held' in passage ? passage.held : data && `it owns ${nameOf(data.entry)}. Delete that, or its owner reference`;
  if (!why) return undefined;
  if (context.isNew || !runsToCompletion(ref)) return 'spared';
  throw new PermanentError(`the hook ${objectName(ref)} has to go, but ${why}`);
}

/** Only a Job's own code would make it the owner of a claim. */
async function ownsClaim(connection: Connection, ref: ObjectRef, uid: string, signal: AbortSignal): Promise<boolean> {
  if (ref.kind !== 'Job') return false;
  const where = { namespace: ref.namespace, metadataOnly: true, signal };
  const claims = (await connection.list(CLAIMS, where).catch(ignoring(403))) ?? [];
  return claims.some(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
}

/**
 * Deletes the hook object with this uid, unless it is spared. Returns `gone`, `spared`, or what the deletion waits for.
 */
export async function deleteHook(
  connection: Connection,
  resource: Resource,
  ref: ObjectRef,
  uid: string,
  context: Context,
): Promise<Fate> {
  const { signal } = context;
  const read = async (): Promise<LiveObject | undefined> => {
    const live = await connection.get(resource, ref, { signal });
    return live?.metadata.uid === uid ? live : undefined;
  };
  let live = await read();
  if (live && !live.metadata.deletionTimestamp) {
    const obstacle = isSpared(live) ? 'spared' : await askGate(connection, ref, uid, context);
    if (obstacle) return obstacle;
    // A Job that still runs must stay until its Pods have stopped, or its successor would run beside them.
    const isRunning = live.kind === 'Job' && Boolean(valueAt(live, ['status', 'active']));
    const options = { preconditions: { uid }, propagationPolicy: isRunning ? 'Foreground' : 'Background' } as const;
    const isGone = await connection.delete(resource, ref, options, signal).catch(ignoring(404, 409));
    live = isGone ? undefined : await read();
  }
  return live ? { pending: whyStillThere(live) } : 'gone';
}
