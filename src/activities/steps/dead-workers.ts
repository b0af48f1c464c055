// A dead worker's steps go on once their locks have lapsed and Temporal has missed their heartbeats. A worker that starts
// on the same host can prove that they have ended, and need not wait for either.
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { expireLocks, type Holder, readLockHolders } from '../../store/index.js';
import { hasEndedHere, lifeSign, removeLeftScratch } from '../../support/processes/index.js';
import type { Runtime } from '../runtime.js';
import type { Operation } from './operation.js';

// A request that the worker sent just before it died gets this long to take effect.
const SETTLE_MS = 1000;

/** Undefined if an attempt may outlive the worker: a user's provider may have left work elsewhere until the lock lapses. */
export function holderOf({ customTypes }: Runtime, operations: Operation[]): Holder | undefined {
  if (operations.some(({ record }) => customTypes.has(record.type))) return undefined;
  return { worker: lifeSign(), task: Context.current().info.base64TaskToken };
}

export async function takeOverFromDeadWorkers({ store }: Runtime, client: Client): Promise<void> {
  // From now on this worker's scratch folders name it. Those of the dead go first, since taking over uses up the proof.
  lifeSign();
  await removeLeftScratch();
  const failure = ApplicationFailure.create({ message: 'Its worker has died.', nextRetryDelay: SETTLE_MS / 2 });
  const takeOver = async (worker: string): Promise<void> => {
    if (!(await hasEndedHere(worker))) return;
    const tasks = await expireLocks(store, worker, Date.now() + SETTLE_MS);
    // A token is good for one attempt, so Temporal refuses it if that has timed out already.
    await Promise.allSettled(tasks.map((task) => client.activity.fail(Buffer.from(task, 'base64'), failure)));
  };
  await Promise.allSettled((await readLockHolders(store.db)).map(takeOver));
}
