import { createInterface } from 'node:readline';
import { styled } from './render/text.js';
import { print } from './terminal.js';

let answers: AsyncIterator<string> | undefined;

export const canAsk = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

/** Returns true only for the answer y or yes. The end of the input counts as no. */
export async function confirm(question: string): Promise<boolean> {
  // `terminal: false` leaves line editing to the terminal, so that Ctrl-C still sends SIGINT.
  answers ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
  print(process.stderr, [styled('bold', `${question} [y/N]`)], ' ');
  const answer = await answers.next();
  if (answer.done) print(process.stderr, ['']);
  return !answer.done && /^y(es)?$/i.test(answer.value.trim());
}
