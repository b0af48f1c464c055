import { styleText } from 'node:util';
import { printable } from '../support/index.js';
import { type Line, linesOf } from './render/text.js';

const ERASE_LINE = '\r\x1b[K';
// With wrapping off, a long line is cut by the terminal, which alone knows how wide each character is.
const withoutWrapping = (text: string): string => `\x1b[?7l${text}\x1b[?7h`;

let liveLineShown = false;
let lostOutput: Error | undefined;

export const canRedraw = (): boolean => process.stderr.isTTY === true && process.env.TERM !== 'dumb';

/** Shows `text` on standard error in place of the last such line, until anything else is printed. */
export function showLiveLine(text: string): void {
  process.stderr.write(`${ERASE_LINE}${withoutWrapping(printable(text))}`);
  liveLineShown = true;
}

function eraseLiveLine(): void {
  if (liveLineShown) process.stderr.write(ERASE_LINE);
  liveLineShown = false;
}

/** Prints lines with their control characters escaped. All output goes through here, so no name can control the terminal. */
export function print(stream: NodeJS.WriteStream, lines: Line[], end = '\n'): void {
  eraseLiveLine();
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
  eraseLiveLine();
  await new Promise((resolve) => process.stderr.write('', resolve));
  noteLoss(await new Promise<Error | null | undefined>((resolve) => process.stdout.write('', resolve)));
  return lostOutput;
}
