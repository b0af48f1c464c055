import { styleText } from 'node:util';
import { printable } from '../support/index.js';
import { type Line, linesOf } from './render/text.js';

// With the terminal's own wrapping off, each line takes one row, so that all can be erased again.
const withoutWrapping = (text: string): string => `\x1b[?7l${text}\x1b[?7h`;

let liveRows = 0;
let lostOutput: Error | undefined;

export const canRedraw = (): boolean => process.stderr.isTTY === true && process.env.TERM !== 'dumb';

/** The size that live lines have to fit. A pseudo-terminal may report none. */
export const liveRoom = (): { columns: number; rows: number } => ({
  columns: process.stderr.columns || 80,
  rows: (process.stderr.rows || 24) - 1,
});

/** Shows lines on standard error in place of the last such lines, until anything else is printed. */
export function showLiveLines(lines: string[]): void {
  process.stderr.write(`${eraser()}${withoutWrapping(lines.map(printable).join('\n'))}`);
  liveRows = lines.length;
}

const eraser = (): string => `\r${liveRows > 1 ? `\x1b[${liveRows - 1}A` : ''}\x1b[J`;

function eraseLiveLines(): void {
  if (liveRows > 0) process.stderr.write(eraser());
  liveRows = 0;
}

/** Prints lines with their control characters escaped. All output goes through here, so no name can control the terminal. */
export function print(stream: NodeJS.WriteStream, lines: Line[], end = '\n'): void {
  eraseLiveLines();
  if (lines.length === 0) return;
  const paint = (line: Line): string =>
    typeof line === 'string' ? printable(line) : styleText(line.style, printable(line.text), { stream });
  stream.write(`${lines.map(paint).join('\n')}${end}`);
}

export const onNotice = (text: string): void => print(process.stderr, linesOf(text));

/** Notes write errors, such as a full disk. A pipe that its reader closed, as `head` does, is not an error. */
export function watchStreams(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', noteLoss);
}

function noteLoss(error: NodeJS.ErrnoException | null | undefined): void {
  if (error && error.code !== 'EPIPE' && error.code !== 'ERR_STREAM_DESTROYED') lostOutput ??= error;
}

/** Waits until all output is written. Returns the write error, if some output was lost. */
export async function flush(): Promise<Error | undefined> {
  eraseLiveLines();
  await new Promise((resolve) => process.stderr.write('', resolve));
  noteLoss(await new Promise<Error | null | undefined>((resolve) => process.stdout.write('', resolve)));
  return lostOutput;
}
