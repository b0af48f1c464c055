import type { Connection, Resource } from '../../kube/index.js';
import {
  ApiError,
  asPermanentIfInvalid,
  CRD,
  connectTo,
  definedBy,
  GUEST_MANAGER,
  hasCode,
  isKind,
  isNamespaceTerminating,
  isRecreated,
  type KubeObject,
  type LiveObject,
  type Metadata,
  type ObjectSpec,
  ownFields,
  refOf,
  whyNamespaceCloses,
  whyNotReady,
  whyStillThere,
  withoutStringData,
} from '../../kube/index.js';
import { PermanentError } from '../../model/core/index.js';
import type { Applied, Step } from '../contract/index.js';
import { foundOf, handleIn, isBorrowed } from './handle.js';

type ObjectStep = Step<ObjectSpec>;

/** No stored object has this resourceVersion, so an apply that sends it can create an object but not update one. */
const ONLY_IF_ABSENT = { resourceVersion: '1' };

export const applyObject = async (step: ObjectStep): Promise<Applied> =>
  pendingUntilServed(step, await applyOnce(step));

export const awaitObjectReady = async (step: ObjectStep): Promise<Applied> =>
  pendingUntilServed(step, await pollReadiness(step));

/**
 * Keeps a CRD pending until discovery lists its kind. Discovery lags behind the CRD's status, and later steps use it.
 */
async function pendingUntilServed({ spec, signal }: ObjectStep, applied: Applied): Promise<Applied> {
  if (applied.pending || !isKind(refOf(spec), CRD)) return applied;
  const defined = definedBy(spec.object);
  const { discovery } = await connectTo(spec, signal);
  discovery.forget();
  const isServed = !defined.version || (await discovery.resource(defined));
  return isServed ? applied : { ...applied, pending: 'its kind is not served yet' };
}

/** Applies the object. That takes one request, unless the live object is not the one that the inventory expects. */
async function applyOnce(step: ObjectStep): Promise<Applied> {
  const connection = await connectTo(step.spec, step.signal);
  const resource = await servedResource(connection, step.spec);
  const { namespace } = refOf(step.spec);
  // The server accepts an update in a terminating Namespace, but then deletes the object. So wait for the Namespace.
  const closing = step.uid && resource.namespaced && (await whyNamespaceCloses(connection, namespace));
  if (closing) return { pending: closing };
  try {
    return (await applyWithoutReading(connection, resource, step)) ?? (await readThenApply(connection, resource, step));
  } catch (error) {
    if (!isNamespaceTerminating(error)) throw asPermanentIfInvalid(error);
    return {
      pending: (await whyNamespaceCloses(connection, namespace)) ?? `its Namespace ${namespace} is terminating`,
    };
  }
}

async function pollReadiness(step: ObjectStep): Promise<Applied> {
  const connection = await connectTo(step.spec, step.signal);
  const resource = await servedResource(connection, step.spec);
  const live = await connection.get(resource, refOf(step.spec), { signal: step.signal });
  const closing = resource.namespaced && (await whyNamespaceCloses(connection, refOf(step.spec).namespace));
  // Apply again if the first try had to wait for a deletion, or the object has been deleted since.
  if (!live || closing || live.metadata.uid !== step.uid || live.metadata.deletionTimestamp) return applyOnce(step);
  return outcome(step, live, isBorrowed(step, live.metadata));
}

async function servedResource(connection: Connection, spec: ObjectSpec): Promise<Resource> {
  const ref = refOf(spec);
  const resource = await connection.discovery.resource(ref);
  if (resource) return resource;
  const other = await connection.discovery.anyVersion(ref);
  const advice = other
    ? `It serves that kind in version ${other.version}`
    : 'Check the spelling, or install its CRD first';
  throw new Error(`the cluster does not serve ${ref.kind} in ${spec.object.apiVersion}. ${advice}`);
}

/** Applies without reading first. Returns undefined if the object exists unexpectedly or is not the recorded one. */
async function applyWithoutReading(
  connection: Connection,
  resource: Resource,
  step: ObjectStep,
): Promise<Applied | undefined> {
  if (handleIn(step.handle).borrowed) return undefined;
  const object = asSent(step.spec.object, resource, step.uid ? { uid: step.uid } : ONLY_IF_ABSENT);
  try {
    return outcome(step, await connection.apply(resource, object, { signal: step.signal }));
  } catch (error) {
    // The server reports a changed uid as an invalid field. An extension API server may refuse any resourceVersion on a
    // new object.
    const mayDiffer = hasCode(error, 409, 422) || (error instanceof ApiError && /resourceVersion/i.test(error.message));
    // An account may be allowed to use a Namespace but not to write it, so look whether the Namespace exists.
    if (mayDiffer || (hasCode(error, 403) && resource.kind === 'Namespace')) return undefined;
    throw error;
  }
}

async function readThenApply(connection: Connection, resource: Resource, step: ObjectStep): Promise<Applied> {
  const { spec, signal } = step;
  const live = await connection.get(resource, refOf(spec), { signal });
  if (live?.metadata.deletionTimestamp) return { pending: `its predecessor: ${whyStillThere(live)}` };
  if (live && isBorrowed(step, live.metadata)) {
    const object = asSent(spec.object, resource, { uid: live.metadata.uid });
    const idle = isBare(spec.object) && !ownFields(live.metadata, GUEST_MANAGER);
    return outcome(
      step,
      idle ? live : await connection.apply(resource, object, { manager: GUEST_MANAGER, signal }),
      true,
    );
  }
  if (live && !mayTakeOver(step, live.metadata)) {
    const story = step.uid ? 'someone else has replaced it' : 'it exists already and Coppice did not create it';
    throw new PermanentError(`${story}. Pass --adopt to take it over`);
  }
  if (step.uid && step.uid !== live?.metadata.uid) await step.save({ uid: step.uid, handle: { replacing: true } });
  const object = asSent(spec.object, resource, live && { uid: live.metadata.uid });
  return outcome(step, await connection.apply(resource, object, { signal }));
}

const mayTakeOver = (step: ObjectStep, live: Metadata): boolean =>
  step.adopt || step.uid === live.uid || ownFields(live) !== undefined || isRecreated(refOf(step.spec), live);

function outcome(step: ObjectStep, live: LiveObject, borrowed = false): Applied {
  const ref = refOf(step.spec);
  if (live.metadata.deletionTimestamp) return { pending: `its predecessor: ${whyStillThere(live)}` };
  const applied: Applied = foundOf(ref, live.metadata, borrowed);
  // Wait for a CRD even under --no-wait: objects of its kind cannot be sent until it is established.
  const pending = step.wait || isKind(ref, CRD) ? whyNotReady(live) : undefined;
  if (pending) return { ...applied, pending };
  if (step.exported) {
    const { managedFields: _, ...metadata } = live.metadata;
    applied.output = { ...live, metadata };
  }
  if (handleIn(step.handle).resourceVersion === live.metadata.resourceVersion) applied.unchanged = true;
  return applied;
}

/** The request body for a server-side apply of the object. */
export function asSent(object: KubeObject, resource: Resource, precondition: Partial<Metadata> = {}): KubeObject {
  const metadata = { ...object.metadata, ...precondition };
  if (!resource.namespaced) delete metadata.namespace;
  // The server records no field manager for an object without fields. An empty map of labels makes it record one, which
  // is the proof that Coppice created the object.
  if (isBare(object)) metadata.labels = {};
  return { ...withoutStringData(object), metadata };
}

function isBare({ apiVersion: _version, kind: _kind, metadata, status: _status, ...fields }: KubeObject): boolean {
  const values = [...Object.values(fields), metadata.labels, metadata.annotations, metadata.finalizers];
  return values.every((value) => value == null || (typeof value === 'object' && Object.keys(value).length === 0));
}
