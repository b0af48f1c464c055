import { connectTo, wakeOnChange, whyPodIsNotReady } from '../../kube/index.js';
import { isPermanent, PermanentError } from '../../model/core/index.js';
import type { Apply } from './step.js';

/** Wraps `awaitReady`, so that a wait or a failed rollout names a Pod that is not ready, and a change ends the wait. */
export const namingUnreadyPods =
  (awaitReady: Apply): Apply =>
  async (step) => {
    const withPod = async (reason: string): Promise<string> => {
      const pod = await whyPodIsNotReady(await connectTo(step.spec, step.signal), step.spec.object, step.signal);
      return pod ? `${reason}: ${pod}` : reason;
    };
    const applied = await awaitReady(step).catch(async (error: Error) => {
      throw isPermanent(error) ? new PermanentError(await withPod(error.message)) : error;
    });
    // Without a uid, the object waits for its predecessor or its Namespace to be deleted, and not for its own Pods.
    if (!applied.pending || !applied.uid) return applied;
    wakeOnChange(applied.uid, step.wake);
    return { ...applied, pending: await withPod(applied.pending) };
  };
