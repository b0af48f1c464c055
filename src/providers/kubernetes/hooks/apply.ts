import {
  asPermanentIfInvalid,
  connectTo,
  HookError,
  type HookProgress,
  isNamespaceTerminating,
  runHooks,
} from '../../../kube/index.js';
import { isPermanent, PermanentError } from '../../../model/core/index.js';
import { hashOf } from '../../../support/index.js';
import type { Applied, Step } from '../../contract/index.js';
import { recordsOf } from './members.js';
import { type HookSetSpec, isDeleteMoment, phaseOf, setHandleIn } from './spec.js';

type HookStep = Step<HookSetSpec>;

/** Runs a set of apply hooks, once for each state of its item. A set of delete hooks is only recorded. */
export async function applyHookSet(step: HookStep): Promise<Applied> {
  const { spec, signal } = step;
  if (isDeleteMoment(spec.moment)) return { handle: {} };
  let handle = setHandleIn(step.handle);
  const id = hashOf([spec.hooks, spec.trigger]);
  if (handle.run?.id === id && handle.run.finished) return { unchanged: true };
  const save = (progress: HookProgress): Promise<void> => {
    handle = { ...handle, run: { id, progress } };
    return step.save({ handle });
  };
  try {
    const pending = await runHooks({
      connection: await connectTo(spec, signal),
      phase: phaseOf(step, handle),
      objects: spec.hooks,
      namespace: 'default',
      progress: handle.run?.id === id ? handle.run.progress : undefined,
      save,
      records: recordsOf(step),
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
  return { handle: { ...handle, installed: true, run: { id, progress: {}, finished: true } } };
}
