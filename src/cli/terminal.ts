import { styleText } from 'node:util';
import { type Line, printable } from './render/text.js';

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

/** The only way to the screen, so that no name or message can bring its own control characters. */
export function print(stream: NodeJS.WriteStream, lines: Line[], end = '\n'): void {
  eraseLiveLine();
  if (lines.length === 0) return;
  const paint = (line: Line): string =>
    typeof line === 'string' ? printable(line) : styleText(line.style, printable(line.text), { stream });
  stream.write(`${lines.map(paint).join('\n')}${end}`);
}

/** A reader that has seen enough, such as `head`, is no fault. A full disk is. */
export function watchStreams(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', noteLoss);
}

function noteLoss(error: NodeJS.ErrnoException | null | undefined): void {
  if (error && error.code !== 'EPIPE' && error.code !== 'ERR_STREAM_DESTROYED') lostOutput ??= error;
}

/** Resolves once all output has left the process, to the error that lost some of it, if any did. */
export async function flush(): Promise<Error | undefined> {
  eraseLiveLine();
  await new Promise((resolve) => process.stderr.write('', resolve));
  noteLoss(await new Promise<Error | null | undefined>((resolve) => process.stdout.write('', resolve)));
  return lostOutput;
}
