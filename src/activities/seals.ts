// What a worker that requires seals asks of a start, a request or a signal.
import { Context } from '@temporalio/activity';
import { type Store, spendStamp } from '../store/index.js';
import { hashOfClear, isSealed, type Stamp, unpackJson } from '../support/index.js';

/** `command` is what the owner can run instead. */
export const notSealed = (command = 'the coppice command'): string =>
  `this worker takes only what is sealed with its key. Use ${command} with the same COPPICE_HOME, or a current client ` +
  'with the same COPPICE_ENCRYPTION_KEY. To let everyone on this machine send plain JSON, run "coppice dev --allow-plain"';

export const USED = 'its seal has been used already or is over a week old, and is good for one use only; send it again';

/** The stamp in a seal, or undefined if that was not made with one of the worker's keys. */
export function stampIn({ blobs }: Store, seal = ''): Stamp | undefined {
  try {
    return isSealed(seal) ? unpackJson<Stamp>(blobs.keyring, seal) : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the stamp was made for the current activity's workflow, and for these fields. */
export const fits = (stamp: Stamp | undefined, fields: object): stamp is Stamp =>
  stamp?.hash === hashOfClear(Context.current().info.workflowExecution?.workflowId ?? '', fields);

/** Returns false if the stamp has been used before. A retry of the activity that used it may use it again. */
export function spend(store: Store, stamp: Stamp): Promise<boolean> {
  const { workflowExecution, activityId } = Context.current().info;
  return spendStamp(store, stamp, `${workflowExecution?.runId} ${activityId}`);
}
