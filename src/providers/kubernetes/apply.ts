import {
  ApiError,
  asOutput,
  asPermanentIfInvalid,
  asSent,
  baselineOf,
  type Connection,
  claimsScaledAway,
  connectTo,
  controlledFields,
  definedBy,
  droppedVersions,
  type Endpoint,
  follow,
  forgetPromised,
  GUEST_MANAGER,
  hasCode,
  type Intent,
  ignoring,
  immutableFields,
  isBare,
  isCrd,
  isCustomResource,
  isNamespaceTerminating,
  type KubeObject,
  kindOf,
  type LiveObject,
  type Metadata,
  managerOf,
  markerOf,
  type ObjectSpec,
  ONLY_IF_ABSENT,
  ownFields,
  type Resource,
  refOf,
  rewriteObjects,
  send,
  spareClaims,
  takeClaimsBack,
  updateObject,
  whyNamespaceCloses,
  whyNotHealthy,
  whyNotReady,
  whyNotServed,
  whyStillThere,
  withCreator,
  withoutCreator,
  withoutOwnership,
} from '../../kube/index.js';
import { isPermanent } from '../../model/core/index.js';
import type { Applied } from '../contract/index.js';
import {
  foundOf,
  type Handle,
  handleIn,
  hasSecondOwner,
  intentOf,
  isBorrowed,
  isTakenOver,
  type ObjectPast,
} from './handle.js';
import { takeOn, whyNotOurs } from './ownership.js';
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
  const cannotHaveMadeIt = !step.uid && (!step.dirty || handleIn(step.handle).refused === true);
  // `refused` is cleared first: this attempt may create the object and then crash, and a deletion must look for it.
  if (handleIn(step.handle).refused) await step.save({ handle: {} });
  const known = cannotHaveMadeIt ? { ...step, handle: { ...handleIn(step.handle), refused: true } } : step;
  try {
    return (await applyWithoutReading(endpoint, step)) ?? (await readThenApply(endpoint, known));
  } catch (error) {
    if (cannotHaveMadeIt && !step.adoptRequested && isRefusal(error)) await step.save({ handle: { refused: true } });
    if (!isNamespaceTerminating(error)) throw asPermanentIfInvalid(error);
    return {
      pending: (await whyNamespaceCloses(connection, namespace)) ?? `its Namespace ${namespace} is terminating`,
    };
  }
}

/** Whether the error proves that nothing was created. */
const isRefusal = (error: unknown): boolean => (error instanceof ApiError && error.code < 500) || isPermanent(error);

async function pollReadiness(step: ObjectStep): Promise<Applied> {
  const { replacing, resourceVersion } = handleIn(step.handle);
  if (replacing) return applyOnce(step);
  const connection = await connectTo(step.spec, step.signal);
  const resource = await servedResource(connection, step.spec);
  const live = await follow(connection, resource, refOf(step.spec), { uid: step.uid, resourceVersion }, step.signal);
  const closing = resource.namespaced && (await whyNamespaceCloses(connection, refOf(step.spec).namespace));
  // Apply again if the first try had to wait for a deletion, or the object has been deleted since.
  if (!live || closing || live.metadata.uid !== step.uid || live.metadata.deletionTimestamp) return applyOnce(step);
  if (whyNotOurs(step, live.metadata)) return applyOnce(step);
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
  if (!handleIn(step.handle).resourceVersion || markerOf(object.metadata, 'create-only', 'hands-off')) return false;
  return isTakenOver(step) && object.spec === undefined && controlledFields(object, settings?.ignore).length === 0;
}

/** An object of a release names that instead, as under Helm. */
const markedBy = ({ spec }: ObjectStep, store: string | undefined): KubeObject =>
  withCreator(spec.object, spec.release ? undefined : store);

/** Applies without reading first. Returns undefined if the live object has to be read after all. */
async function applyWithoutReading(endpoint: Endpoint, step: ObjectStep): Promise<Applied | undefined> {
  const { resource } = endpoint;
  if (handleIn(step.handle).borrowed || (step.uid && !isBlindUpdateSafe(step))) return undefined;
  // The same resourceVersion proves that nobody has taken the object over or marked it since the last apply.
  const unchanged = { uid: step.uid, resourceVersion: handleIn(step.handle).resourceVersion };
  const marked = markedBy(step, step.uid ? handleIn(step.handle).creator : step.store);
  const object = asSent(marked, resource, step.uid ? unchanged : ONLY_IF_ABSENT);
  try {
    const live = await send(endpoint, object);
    return hasSecondOwner(step.spec, live.metadata)
      ? undefined
      : await outcome(endpoint, step, live, { takenOver: true });
  } catch (error) {
    // The server reports a changed uid as an invalid field.
    const mayDiffer = hasCode(error, 409, 422) || refusesVersion(error);
    // An account may be allowed to use a Namespace but not to write it, so look whether the Namespace exists.
    if (mayDiffer || (hasCode(error, 403) && resource.kind === 'Namespace')) return undefined;
    throw error;
  }
}

async function readThenApply(endpoint: Endpoint, step: ObjectStep): Promise<Applied> {
  const { connection, resource, signal } = endpoint;
  for (let round = 0; round <= MAX_CONFLICTS; round++) {
    const live = await connection.get(resource, refOf(step.spec), { signal });
    if (live?.metadata.deletionTimestamp) return { pending: `its predecessor: ${whyStillThere(live)}` };
    if (live && isBorrowed(step, live.metadata)) return applyAsGuest(endpoint, step, live);
    const applied = await (live ? takeAndUpdate(endpoint, step, live, round) : create(endpoint, step));
    if (applied) return applied;
  }
  throw new Error('it changes faster than it can be updated');
}

/** Returns undefined if someone else has created the object since it was read. */
async function create(endpoint: Endpoint, step: ObjectStep): Promise<Applied | undefined> {
  const { replacedIn, replacing } = handleIn(step.handle);
  const history = replacedIn ? { replacedIn } : undefined;
  if (step.uid) await step.save({ uid: step.uid, handle: { replacing: true, ...history } });
  const sendWith = (precondition: Partial<Metadata>): Promise<LiveObject> =>
    send(endpoint, asSent(markedBy(step, step.store), endpoint.resource, precondition));
  try {
    const live = await sendWith(ONLY_IF_ABSENT).catch((error: unknown) =>
      refusesVersion(error) ? sendWith({}) : Promise.reject(error),
    );
    return outcome(endpoint, step, live, { takenOver: true, autoscaled: undefined });
  } catch (error) {
    if (step.uid && !replacing && isRefusal(error)) await step.save({ uid: step.uid, handle: { ...history } });
    return ignoring(409)(error);
  }
}

/** An extension API server may refuse any resourceVersion on a new object. */
const refusesVersion = (error: unknown): boolean =>
  error instanceof ApiError && error.code !== 409 && /resourceVersion/i.test(error.message);

/** Returns undefined if the object has to be read again. */
async function takeAndUpdate(
  endpoint: Endpoint,
  step: ObjectStep,
  read: LiveObject,
  round: number,
): Promise<Applied | undefined> {
  const taken = await takeOn(endpoint, step, read);
  if (!taken) return undefined;
  const { live, foreign } = taken;
  const isFrozen = markerOf(step.spec.object.metadata, 'create-only', 'hands-off');
  if (isFrozen) return { ...(await outcome(endpoint, step, live)), unchanged: true };
  if (markerOf(live.metadata, 'hands-off')) {
    // Without `owned`, each later run looks again, and so applies the manifest once the marker has gone.
    const applied = await outcome(endpoint, step, live);
    const { owned: _, ...rest } = handleIn(applied.handle);
    return { ...applied, handle: rest, unchanged: true };
  }
  if (droppedVersions(step.spec.object, live).length > 0)
    return void (await rewriteObjects(endpoint, step.spec.object, live));
  const intent = { ...intentOf(step), mayBeStale: round > MAX_CONFLICTS / 2 };
  return updateOrReplace(endpoint, step, live, foreign ? { ...intent, needsTakeOver: () => true } : intent);
}

/** Returns undefined if the object has changed since it was read. */
async function updateOrReplace(
  endpoint: Endpoint,
  step: ObjectStep,
  live: LiveObject,
  intent: Intent,
): Promise<Applied | undefined> {
  const isLeaving = async (key: string): Promise<boolean> => (await step.claims([key])).some(({ due }) => due);
  if (!(await spareClaims(endpoint, await claimsScaledAway(endpoint, intent, live, isLeaving), step))) return undefined;
  try {
    const updated = await updateObject(endpoint, intent, live, isLeaving);
    return (
      updated &&
      (await outcome(endpoint, step, updated.live, { takenOver: true, autoscaled: updated.autoscaled || undefined }))
    );
  } catch (error) {
    const fields = immutableFields(error, step.spec.object, live);
    if (fields.length === 0) throw error;
    if (!(await beginReplacement(endpoint, step, live, fields))) return undefined;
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

type Change = Pick<Handle, 'generation' | 'before'>;

/** Judges the server's answer to an apply. `news` is what this step adds to the history in the handle. */
function outcome(endpoint: Endpoint, step: ObjectStep, live: LiveObject, news: ObjectPast = {}): Promise<Applied> {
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
  news: ObjectPast,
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
  const pending =
    (waits ? await whyNotHealthy(endpoint, live, { health, before, isAwaited }) : undefined) ??
    (await takeClaimsBack(endpoint, step.spec, live));
  const unready = !waits && (health !== undefined || mayBeUnready(live));
  Object.assign(applied.handle as Handle, generation && { generation }, (pending || unready) && before && { before });
  if (pending) return { ...applied, pending };
  if (step.spec.release) applied.unready = unready;
  if (step.exported) applied.output = asOutput(withoutCreator(live));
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
