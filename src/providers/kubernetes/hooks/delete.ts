import {
  ApiError,
  type Connection,
  confirmCluster,
  connectTo,
  deleteHook,
  HOOK_MANAGER,
  HookError,
  isNamespaceTerminating,
  locate,
  lossOf,
  type ObjectRef,
  objectName,
  ownFields,
  parseObjectKey,
  runHooks,
  whyKept,
} from '../../../kube/index.js';
import type { CompositeStep, Deleted } from '../../contract/index.js';
import { handleIn } from './handle.js';
import { type HookSetSpec, isDeleteMoment } from './spec.js';

type HookStep = CompositeStep<HookSetSpec>;

/** Runs a set of delete hooks. For a set of apply hooks, removes the objects that its runs have left. */
export async function deleteHookSet(step: HookStep): Promise<Deleted> {
  const { spec, signal } = step;
  if (spec.hooks.length === 0) return 'gone';
  const connection = await connectTo(spec, signal);
  if (!isDeleteMoment(spec.moment)) return removeLeftovers(connection, step);

  const { run } = handleIn(step.handle);
  if (!run) {
    if (step.isRollback && spec.existed) return 'gone';
    const staying = await stayingObject(connection, step);
    if (staying) return { abandoned: `its hooks did not run, because ${objectName(staying)} stays` };
  }
  try {
    const pending = await runHooks({
      connection,
      phase: spec.moment,
      objects: spec.hooks,
      namespace: 'default',
      progress: run?.progress,
      save: (progress) => step.save({ handle: { run: { id: spec.moment, progress } } }),
      wake: step.wake,
      signal,
    });
    return pending ? { pending } : 'gone';
  } catch (error) {
    if (!(error instanceof HookError && hasNoNamespace(error.cause))) throw error;
    await confirmCluster(connection, spec.cluster, signal);
    return { abandoned: `its hooks cannot run without their Namespace: ${error.message}` };
  }
}

const hasNoNamespace = (error: unknown): boolean =>
  isNamespaceTerminating(error) ||
  (error instanceof ApiError && error.code === 404 && error.status.details?.kind === 'namespaces');

const refIn = (key: string): ObjectRef => parseObjectKey(key) as ObjectRef;

/** Returns an object which shows that the application is not being removed, or undefined if it is being removed. */
async function stayingObject(connection: Connection, step: HookStep): Promise<ObjectRef | undefined> {
  const { which, keys = [] } = step.spec.skipIfStaying ?? {};
  const claims = await step.claims(keys);
  const staying: string[] = [];
  for (const key of keys) {
    const own = claims.filter((claim) => claim.key === key);
    // An object without a claim has been deleted, or else abandoned or forgotten.
    const found = own.length === 0 && (await locate(connection, refIn(key), step.signal));
    if (own.some(({ due }) => !due) || (found && !found.live.metadata.deletionTimestamp)) staying.push(key);
  }
  const [first] = staying;
  return first && (which === 'any' || staying.length === keys.length) ? refIn(first) : undefined;
}

async function removeLeftovers(connection: Connection, step: HookStep): Promise<Deleted> {
  const { covers, signal } = step;
  // The hook may have become an ordinary object, or belong to another set now.
  const taken = new Set((await step.claims(covers)).filter(({ due }) => !due).map(({ key }) => key));
  const kept: string[] = [];
  for (const ref of covers.filter((key) => !taken.has(key)).map(refIn)) {
    const found = await locate(connection, ref, signal);
    if (!found) continue;
    const { metadata } = found.live;
    const isOurs = ownFields(metadata, HOOK_MANAGER) ?? ownFields(metadata);

    if (!isOurs || lossOf(ref) || whyKept(ref, metadata)) {
      kept.push(objectName(ref));
      continue;
    }
    const pending = await deleteHook(connection, found.resource, ref, metadata.uid, signal);
    if (pending) return { pending: `${objectName(ref)}: ${pending}` };
  }
  return kept.length > 0 ? { abandoned: `these of its hook objects stay: ${kept.join(', ')}` } : 'gone';
}
