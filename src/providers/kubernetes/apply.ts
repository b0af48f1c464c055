import {
  ApiError,
  asOutput,
  asPermanentIfInvalid,
  asSent,
  baselineOf,
  type Connection,
  connectTo,
  controlledFields,
  definedBy,
  droppedVersions,
  type Endpoint,
  follow,
  forgetPromised,
  GUEST_MANAGER,
  hasCode,
  immutableFields,
  isBare,
  isCrd,
  isCustomResource,
  isMadeFor,
  isNamespaceTerminating,
  isRecreated,
  kindOf,
  type LiveObject,
  type Metadata,
  managerOf,
  type ObjectSpec,
  ONLY_IF_ABSENT,
  ownFields,
  type Resource,
  refOf,
  rewriteObjects,
  send,
  updateObject,
  whyNamespaceCloses,
  whyNotHealthy,
  whyNotReady,
  whyNotServed,
  whyStillThere,
  withoutOwnership,
} from '../../kube/index.js';
import { PermanentError } from '../../model/core/index.js';
import type { Applied } from '../contract/index.js';
import {
  foundOf,
  type Handle,
  type History,
  handleIn,
  hasSecondOwner,
  intentOf,
  isBorrowed,
  isTakenOver,
} from './handle.js';
import { beginReplacement } from './replace.js';
import type { ObjectStep } from './step.js';

/** How often an update starts again because a controller wrote the object after it was read. */
const MAX_CONFLICTS = 8;

export const applyObject = async (step: ObjectStep): Promise<Applied> =>
  pendingUntilServed(step, await applyOnce(step));

export const awaitObjectReady = async (step: ObjectStep): Promise<Applied> =>
  pendingUntilServed(step, await pollReadiness(step));

/**
 * Keeps a CRD pending until discovery lists its kind. Discovery lags behind the CRD's status, and later steps use it.
 */
async function pendingUntilServed({ spec, signal }: ObjectStep, applied: Applied): Promise<Applied> {
  if (applied.pending || !isCrd(refOf(spec))) return applied;
  const defined = definedBy(spec.object);
  const connection = await connectTo(spec, signal);
  const { discovery } = connection;
  discovery.forget();
  forgetPromised(connection);
  const isServed = !defined.version || (await discovery.resource(defined));
  return isServed ? applied : { ...applied, pending: 'its kind is not served yet' };
}

/** Applies the object. A creation takes one request. */
async function applyOnce(step: ObjectStep): Promise<Applied> {
  const connection = await connectTo(step.spec, step.signal);
  const resource = await servedResource(connection, step.spec);
  const endpoint = { connection, resource, manager: managerOf(step.spec), signal: step.signal };
  const { namespace } = refOf(step.spec);
  // The server accepts an update in a terminating Namespace, but then deletes the object. So wait for the Namespace.
  const closing = step.uid && resource.namespaced && (await whyNamespaceCloses(connection, namespace));
  if (closing) return { pending: closing };
  // `refused` is cleared first: this attempt may create the object and then crash, and a deletion must look for it.
  if (handleIn(step.handle).refused) await step.save({ handle: {} });
  try {
    return (await applyWithoutReading(endpoint, step)) ?? (await readThenApply(endpoint, step));
  } catch (error) {
    if (wasNeverCreated(step, error)) await step.save({ handle: { refused: true } });
    if (!isNamespaceTerminating(error)) throw asPermanentIfInvalid(error);
    return {
      pending: (await whyNamespaceCloses(connection, namespace)) ?? `its Namespace ${namespace} is terminating`,
    };
  }
}

/** Whether the server has forbidden this attempt at creating the object, and every earlier one. */
const wasNeverCreated = ({ uid, dirty, handle }: ObjectStep, error: unknown): boolean =>
  !uid && hasCode(error, 403) && (!dirty || handleIn(handle).refused === true);

async function pollReadiness(step: ObjectStep): Promise<Applied> {
  const { replacing, resourceVersion } = handleIn(step.handle);
  if (replacing) return applyOnce(step);
  const connection = await connectTo(step.spec, step.signal);
  const resource = await servedResource(connection, step.spec);
  const live = await follow(connection, resource, refOf(step.spec), { uid: step.uid, resourceVersion }, step.signal);
  const closing = resource.namespaced && (await whyNamespaceCloses(connection, refOf(step.spec).namespace));
  // Apply again if the first try had to wait for a deletion, or the object has been deleted since.
  if (!live || closing || live.metadata.uid !== step.uid || live.metadata.deletionTimestamp) return applyOnce(step);
  const { generation, before } = handleIn(step.handle);
  const borrowed = isBorrowed(step, live.metadata) || undefined;
  return judge({ connection, resource, signal: step.signal }, step, live, { borrowed }, { generation, before });
}

async function servedResource(connection: Connection, spec: ObjectSpec): Promise<Resource> {
  const resource = await connection.discovery.resource(refOf(spec));
  if (resource) return resource;
  throw new Error(await whyNotServed(connection, refOf(spec)));
}

/** Whether an update is right whatever the live object contains, so that it need not be read first. */
function isBlindUpdateSafe(step: ObjectStep): boolean {
  const { object, settings } = step.spec;
  return isTakenOver(step) && object.spec === undefined && controlledFields(object, settings?.ignore).length === 0;
}

/** Applies without reading first. Returns undefined if the live object has to be read after all. */
async function applyWithoutReading(endpoint: Endpoint, step: ObjectStep): Promise<Applied | undefined> {
  const { resource } = endpoint;
  if (handleIn(step.handle).borrowed || (step.uid && !isBlindUpdateSafe(step))) return undefined;
  const object = asSent(step.spec.object, resource, step.uid ? { uid: step.uid } : ONLY_IF_ABSENT);
  try {
    const live = await send(endpoint, object);
    return hasSecondOwner(step.spec, live.metadata)
      ? undefined
      : await outcome(endpoint, step, live, { takenOver: true });
  } catch (error) {
    // The server reports a changed uid as an invalid field. An extension API server may refuse any resourceVersion on a
    // new object.
    const mayDiffer = hasCode(error, 409, 422) || (error instanceof ApiError && /resourceVersion/i.test(error.message));
    // An account may be allowed to use a Namespace but not to write it, so look whether the Namespace exists.
    if (mayDiffer || (hasCode(error, 403) && resource.kind === 'Namespace')) return undefined;
    throw error;
  }
}

async function readThenApply(endpoint: Endpoint, step: ObjectStep): Promise<Applied> {
  const { connection, resource, signal } = endpoint;
  const { object } = step.spec;
  for (let round = 0; round <= MAX_CONFLICTS; round++) {
    const live = await connection.get(resource, refOf(step.spec), { signal });
    if (live?.metadata.deletionTimestamp) return { pending: `its predecessor: ${whyStillThere(live)}` };
    if (live && isBorrowed(step, live.metadata)) return applyAsGuest(endpoint, step, live);
    if (live && !mayTakeOver(step, live.metadata)) {
      const story = step.uid ? 'someone else has replaced it' : 'it exists already and Coppice did not create it';
      throw new PermanentError(`${story}. Pass --adopt to take it over`);
    }
    if (step.uid && step.uid !== live?.metadata.uid) {
      const { replacedIn } = handleIn(step.handle);
      await step.save({ uid: step.uid, handle: { replacing: true, ...(replacedIn && { replacedIn }) } });
    }
    if (!live)
      return outcome(endpoint, step, await send(endpoint, asSent(object, resource)), {
        takenOver: true,
        autoscaled: undefined,
      });
    if (droppedVersions(object, live).length > 0) {
      await rewriteObjects(endpoint, object, live);
      continue;
    }
    const applied = await updateOrReplace(endpoint, step, live);
    if (applied) return applied;
  }
  throw new Error('it changes faster than it can be updated');
}

/** Returns undefined if the object has changed since it was read. */
async function updateOrReplace(endpoint: Endpoint, step: ObjectStep, live: LiveObject): Promise<Applied | undefined> {
  const isLeaving = async (key: string): Promise<boolean> => (await step.claims([key])).some(({ due }) => due);
  try {
    const updated = await updateObject(endpoint, intentOf(step), live, isLeaving);
    return (
      updated &&
      (await outcome(endpoint, step, updated.live, { takenOver: true, autoscaled: updated.autoscaled || undefined }))
    );
  } catch (error) {
    const fields = immutableFields(error, step.spec.object, live);
    if (fields.length === 0) throw error;
    await beginReplacement(endpoint, step, live, fields);
    return { pending: `it is being replaced, since ${fields.join(' and ')} cannot be changed in place` };
  }
}

async function applyAsGuest(endpoint: Endpoint, step: ObjectStep, live: LiveObject): Promise<Applied> {
  const object = step.spec.release ? withoutOwnership(step.spec.object) : step.spec.object;
  if (isBare(object) && !ownFields(live.metadata, GUEST_MANAGER))
    return outcome(endpoint, step, live, { borrowed: true });
  const body = asSent(object, endpoint.resource, { uid: live.metadata.uid });
  return outcome(endpoint, step, await send(endpoint, body, { manager: GUEST_MANAGER }), { borrowed: true });
}

const mayTakeOver = (step: ObjectStep, live: Metadata): boolean =>
  step.adopt || step.uid === live.uid || isMadeFor(step.spec, live) || isRecreated(refOf(step.spec), live);

type Change = Pick<Handle, 'generation' | 'before'>;

/** Judges the server's answer to an apply. `news` is what this step adds to the history in the handle. */
function outcome(endpoint: Endpoint, step: ObjectStep, live: LiveObject, news: History = {}): Promise<Applied> {
  const { generation, uid } = live.metadata;
  const last = handleIn(step.handle);
  const isSameSpec = uid === step.uid && generation === last.generation;
  const before = isSameSpec ? last.before : generation === undefined ? undefined : baselineOf(live);
  return judge(endpoint, step, live, news, { generation, before });
}

async function judge(
  endpoint: Endpoint,
  step: ObjectStep,
  live: LiveObject,
  news: History,
  { generation, before }: Change,
): Promise<Applied> {
  const ref = refOf(step.spec);
  if (live.metadata.deletionTimestamp) return { pending: `its predecessor: ${whyStillThere(live)}` };
  const { takenOver, autoscaled, replacedIn } = handleIn(step.handle);
  const applied: Applied = foundOf(ref, live.metadata, { takenOver, autoscaled, replacedIn, ...news });
  const health = step.spec.settings?.health;
  // Wait for a CRD even under --no-wait: objects of its kind cannot be sent until it is established.
  const waits = step.wait || isCrd(ref);
  const isAwaited = isCustomResource(ref) && step.isAwaited?.();
  const pending = waits ? await whyNotHealthy(endpoint, live, { health, before, isAwaited }) : undefined;
  const unready = !waits && (health !== undefined || mayBeUnready(live));
  Object.assign(applied.handle as Handle, generation && { generation }, (pending || unready) && before && { before });
  if (pending) return { ...applied, pending };
  if (step.spec.release) applied.unready = unready;
  if (step.exported) applied.output = asOutput(live);
  if (handleIn(step.handle).resourceVersion === live.metadata.resourceVersion) applied.unchanged = true;
  return applied;
}

/** A controller may yet have to report on a custom resource that looks ready. A failure is for the wait to report. */
function mayBeUnready(live: LiveObject): boolean {
  try {
    return isCustomResource(kindOf(live)) || whyNotReady(live) !== undefined;
  } catch {
    return true;
  }
}
