import type { Coppice } from '../client/index.js';
import type { StackUse } from '../worker/embedded/index.js';

/**
 * Returns a client of the configured Temporal, or else of the embedded stack. It lasts until the process exits. With the
 * store in a cluster, `change` waits for the turn, and `look` needs only read access.
 */
export async function openClient(use: StackUse = 'change'): Promise<Coppice> {
  return (await import('./connect.js')).connectFor(use);
}

/** Connects while `prepare` reads the user's files. An error in the files is thrown without waiting for the connection. */
export async function openClientWhile<Input>(prepare: () => Promise<Input>, use?: StackUse): Promise<[Coppice, Input]> {
  const opening = openClient(use);
  opening.catch(() => {});
  const input = await prepare();
  return [await opening, input];
}
