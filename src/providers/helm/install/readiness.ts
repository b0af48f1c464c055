import { objectName, startFollowing, wakeOnChange, whyNotReady, whyPodIsNotReady } from '../../../kube/index.js';
import { PermanentError } from '../../../model/core/index.js';
import type { Present } from '../release/present.js';
import type { Work } from '../release/work.js';
import { isJob } from './jobs.js';

/** Names the first object that is not ready, and its Pod. Throws if one has failed for good. Jobs are in jobs.ts. */
export async function firstNotReady(
  { connection, signal, step }: Work,
  present: Present[],
): Promise<string | undefined> {
  const describe = async ({ ref, live }: Present, why: string): Promise<string> =>
    [objectName(ref), why, await whyPodIsNotReady(connection, live, signal)].filter(Boolean).join(': ');
  for (const object of present.filter((each) => !isJob(each))) {
    let why: string | undefined;
    try {
      why = whyNotReady(object.live);
    } catch (error) {
      throw new PermanentError(await describe(object, (error as Error).message));
    }
    if (!why) continue;
    startFollowing(connection, object.resource, object.live);
    wakeOnChange(object.live.metadata.uid, step.wake);
    return describe(object, why);
  }
  return undefined;
}
