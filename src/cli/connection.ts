import type { Coppice } from '../client/index.js';
import type { Use } from '../worker/embedded/index.js';
import { linesOf } from './render/text.js';
import { print } from './terminal.js';

export const onNotice = (text: string): void => print(process.stderr, linesOf(text));

/**
 * Returns a client of the configured Temporal, or else of the embedded stack. It lasts until the process exits. With the
 * store in a cluster, `change` waits for the turn, and `look` needs only read access.
 */
export async function openClient(use: Use = 'change'): Promise<Coppice> {
  return (await import('./connect.js')).connectFor(use, onNotice);
}

/** Connects while `prepare` reads the user's files. An error in the files is thrown without waiting for the connection. */
export async function openClientWhile<Input>(prepare: () => Promise<Input>, use?: Use): Promise<[Coppice, Input]> {
  const opening = openClient(use);
  opening.catch(() => {});
  const input = await prepare();
  return [await opening, input];
}
