import {
  asPermanentIfInvalid,
  connectTo,
  HookError,
  type HookPhase,
  type HookProgress,
  isNamespaceTerminating,
  objectKey,
  runHooks,
} from '../../../kube/index.js';
import { isPermanent, PermanentError } from '../../../model/core/index.js';
import { hashOf } from '../../../support/index.js';
import type { Applied, CompositeStep } from '../../contract/index.js';
import { type HookSetHandle, handleIn } from './handle.js';
import { type HookSetSpec, isDeleteMoment } from './spec.js';

type HookStep = CompositeStep<HookSetSpec>;

/** A hook with a `generateName` leaves one more object at each run. Beyond this many, the oldest are not cleaned up. */
const MOST_REMEMBERED = 200;

/** Runs a set of apply hooks, once for each state of its item. A set of delete hooks is only recorded. */
export async function applyHookSet(step: HookStep): Promise<Applied> {
  const { spec, signal } = step;
  if (isDeleteMoment(spec.moment)) return { handle: {} };
  let handle = handleIn(step.handle);
  const id = hashOf([spec.hooks, spec.trigger]);
  const inherited = await claimedHooks(step);
  const covers = (): string[] => [...new Set([...inherited, ...(handle.created ?? [])])];
  if (handle.run?.id === id && handle.run.finished) return { unchanged: true, covers: covers() };

  const save = (progress: HookProgress): Promise<void> => {
    const created = [...new Set([...(handle.created ?? []), ...keysIn(progress, spec.cluster)])];
    handle = { ...handle, run: { id, progress }, created: created.slice(-MOST_REMEMBERED) };
    return step.save({ handle, covers: covers() });
  };
  try {
    const pending = await runHooks({
      connection: await connectTo(spec, signal),
      phase: phaseOf(step, handle),
      objects: spec.hooks,
      namespace: 'default',
      progress: handle.run?.id === id ? handle.run.progress : undefined,
      save,
      wake: step.wake,
      signal,
    });
    if (pending) return { pending };
  } catch (error) {
    if (!(error instanceof HookError)) throw error;
    if (isNamespaceTerminating(error.cause)) return { pending: error.message };
    // A Job has retries of its own, so a hook that has run and failed is not run again before the next apply.
    throw !error.cause || isPermanent(asPermanentIfInvalid(error.cause)) ? new PermanentError(error.message) : error;
  }
  return { handle: { ...handle, installed: true, run: { id, progress: {}, finished: true } }, covers: covers() };
}

/**
 * The keys of the set's hooks that the installation claims already, as when an ordinary object becomes a hook. Any other
 * is claimed only once its hook runs, since an object of that name may be someone else's.
 */
async function claimedHooks({ spec: { owns = [] }, covers, installation, claims }: HookStep): Promise<string[]> {
  const others = owns.filter((key) => !covers.includes(key));
  const moving = (others.length > 0 ? await claims(others) : []).filter((claim) => claim.installation === installation);
  return [...owns.filter((key) => covers.includes(key)), ...moving.map(({ key }) => key)];
}

function phaseOf({ spec: { moment, existed }, isRollback }: HookStep, { installed }: HookSetHandle): HookPhase {
  if (moment === 'sync') return moment;
  const side = moment === 'pre-apply' ? 'pre' : 'post';
  // A rollback that finds no record of the set is bringing back an item that the run had removed.
  if (isRollback) return installed ? `${side}-rollback` : `${side}-install`;
  return installed || existed ? `${side}-upgrade` : `${side}-install`;
}

const keysIn = (progress: HookProgress, cluster: string): string[] =>
  Object.values(progress).map(({ ref }) => objectKey({ ...ref, cluster }));
