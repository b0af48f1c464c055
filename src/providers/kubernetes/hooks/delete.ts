import {
  ApiError,
  type Connection,
  clearHooks,
  confirmCluster,
  connectTo,
  HookError,
  isNamespaceTerminating,
  locate,
  type ObjectRef,
  objectKey,
  objectName,
  parseObjectKey,
  refOf,
  runHooks,
} from '../../../kube/index.js';
import type { Deleted, Step } from '../../contract/index.js';
import { recordsOf } from './members.js';
import { type HookSetSpec, isDeleteMoment, setHandleIn } from './spec.js';

type HookStep = Step<HookSetSpec>;

/** Runs a set of delete hooks. What apply hooks have left are members of their set, with steps of their own. */
export async function deleteHookSet(step: HookStep): Promise<Deleted> {
  const { spec, signal } = step;
  if (spec.hooks.length === 0 || !isDeleteMoment(spec.moment)) return 'gone';
  const connection = await connectTo(spec, signal);

  const { run } = setHandleIn(step.handle);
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
      records: recordsOf(step),
      wake: step.wake,
      signal,
    });
    const named = spec.hooks.filter(({ metadata }) => metadata.name);
    const keys = named.map((object) => objectKey(refOf({ cluster: spec.cluster, object })));
    const waiting = pending ?? (await clearHooks(connection, keys, step));
    return waiting ? { pending: waiting } : 'gone';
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
