import { constants } from 'node:os';
import type { Line } from './render/text.js';
import { flush, print } from './terminal.js';

export const EXIT = { done: 0, failed: 1, refused: 2, waiting: 3, changes: 4 } as const;

/** The result of a command. Each command returns exactly one, so `--json` prints exactly one object. */
export interface CommandResult {
  json: object;
  lines: Line[];
  /** The exit status. Defaults to 0. */
  status?: number;
  /** The lines describe an error, and go to standard error. */
  isError?: boolean;
}

/** Wrong use of a command, found before anything has changed. */
export class UsageError extends Error {
  override name = 'UsageError';
}

// Read from the raw arguments, since it also applies where they cannot be parsed.
const flags = process.argv.slice(2, process.argv.includes('--') ? process.argv.indexOf('--') : undefined);
export const wantsJson = flags.includes('--json');

/** Where text for people goes. */
export const textStream = (): NodeJS.WriteStream => (wantsJson ? process.stderr : process.stdout);

let jsonShown = false;

export function show({ json, lines, status, isError }: CommandResult): void {
  if (isError) print(process.stderr, lines);
  else if (!wantsJson || status) print(textStream(), lines);
  // `dev` and `worker` print their JSON when they are ready, and must not print more if they fail later.
  if (!wantsJson || jsonShown) return;
  jsonShown = true;
  print(process.stdout, JSON.stringify(json, null, 2).split('\n'));
}

let cleanUp: (() => Promise<unknown>) | undefined;

/** Has `work` awaited after the outcome is shown, unless the command was interrupted. */
export function beforeExit(work: () => Promise<unknown>): void {
  cleanUp = work;
}

let finishing: Promise<never> | undefined;

/** Shows the outcome and exits, without waiting for connections to close. Only the first call counts. */
export function exitWith(outcome: CommandResult): Promise<never> {
  finishing ??= showAndExit(outcome);
  return finishing;
}

async function showAndExit(outcome: CommandResult): Promise<never> {
  show(outcome);
  const loss = await flush();
  if (loss) print(process.stderr, [`error: the output could not be written: ${loss.message}`]);
  await cleanUp?.();
  process.exit(outcome.status || (loss ? EXIT.failed : EXIT.done));
}

/** Makes a commander action of a function that returns an outcome. */
export const action =
  <Arguments extends unknown[]>(handle: (...args: Arguments) => Promise<CommandResult>) =>
  async (...args: Arguments): Promise<void> =>
    exitWith(await handle(...args));

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
let stopListener: ((signal: NodeJS.Signals) => void) | undefined;

/** Replaces what Ctrl-C and SIGTERM do. */
export function onStop(listener: typeof stopListener): void {
  for (const signal of STOP_SIGNALS) {
    if (listener) process.on(signal, listener);
    if (stopListener) process.off(signal, stopListener);
  }
  stopListener = listener;
}

/** From now on, Ctrl-C and SIGTERM end the command with this outcome and a shell's status for the signal. */
export function whenInterrupted(describe: () => Pick<CommandResult, 'json' | 'lines'>): void {
  onStop((signal) => {
    const status = 128 + constants.signals[signal];
    // Output that nobody reads would keep the first `finish` waiting for ever.
    if (finishing) process.exit(status);
    cleanUp = undefined;
    const { json, lines } = describe();
    void exitWith({ json: { ...json, error: 'Interrupted' }, lines: ['', ...lines], status, isError: true });
  });
}
