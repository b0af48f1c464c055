import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { killWithThisProcess } from '../../support/processes/index.js';

export const LOOPBACK = '127.0.0.1';

const START_TIMEOUT_MS = 120_000;
const KEPT_OUTPUT_CHARACTERS = 2000;

export interface ServerProcess {
  /** Resolves, with the end of its output, when the server has ended for whatever reason. */
  ended: Promise<string>;
  /** Sends SIGKILL. The servers lose no data by that, and a graceful stop would take seconds. */
  stop(): Promise<void>;
}

export interface ServerCommand {
  /** For errors. By default, the program's. */
  name?: string;
  program: string;
  args: string[];
  input?: string;
  /** Matches the output that shows that the server is ready. */
  ready: RegExp;
  onSpawn?(pid: number): void;
}

/** Starts a server that cannot outlive this process, and waits until it is ready. */
export async function startServer({
  program,
  name = basename(program),
  args,
  input,
  ready,
  onSpawn,
}: ServerCommand): Promise<ServerProcess> {
  // In a process group of its own, it does not get a terminal's Ctrl-C before the worker has finished with it.
  const child = spawn(program, args, { detached: true });
  if (child.pid !== undefined) {
    child.on('exit', killWithThisProcess(child.pid));
    onSpawn?.(child.pid);
  }
  child.stdin.on('error', () => {}).end(input);
  let output = '';
  const started = new Promise<true>((resolve) => {
    const collect = (text: string): void => {
      if (ready.test(output + text)) resolve(true);
      output = (output + text).slice(-KEPT_OUTPUT_CHARACTERS);
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', collect);
  });
  const ended = once(child, 'close').then(() => output.trim(), String);
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await ended;
  };
  const timeout = setTimeout(stop, START_TIMEOUT_MS);
  const result = await Promise.race([started, ended]);
  clearTimeout(timeout);
  if (result !== true) throw new Error(`${name} did not start: ${result}`);
  return { ended, stop };
}
