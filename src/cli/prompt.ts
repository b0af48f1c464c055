import { createInterface } from 'node:readline';
import { styled } from './render/text.js';
import { print } from './terminal.js';

let answers: AsyncIterator<string> | undefined;

export const canAsk = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

/** Anything but yes is no, the end of the input included. */
export async function confirm(question: string): Promise<boolean> {
  // The terminal keeps doing the editing, so Ctrl-C stays a signal.
  answers ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
  print(process.stderr, [styled('bold', `${question} [y/N]`)], ' ');
  const answer = await answers.next();
  if (answer.done) print(process.stderr, ['']);
  return !answer.done && /^y(es)?$/i.test(answer.value.trim());
}
