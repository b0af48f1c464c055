import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOOPBACK = '127.0.0.1';

const START_TIMEOUT_MS = 120_000;
const KEPT_OUTPUT_CHARACTERS = 2000;

export interface ServerProcess {
  /** Resolves, with the end of its output, when the server has ended for whatever reason. */
  ended: Promise<string>;
  stop(): Promise<void>;
}

/** Starts a server and waits until `isReady`, which sees the end of its output, says so. */
export async function startServer(
  program: string,
  args: string[],
  isReady: (output: string) => boolean | Promise<boolean>,
): Promise<ServerProcess> {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  let running = true;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output = (output + text).slice(-KEPT_OUTPUT_CHARACTERS);
    });
  }
  const ended = once(child, 'close')
    .then(() => output.trim(), String)
    .finally(() => {
      running = false;
    });
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await ended;
  };
  for (const giveUpAt = Date.now() + START_TIMEOUT_MS; !(await isReady(output)); await sleep(10)) {
    if (running && Date.now() < giveUpAt) continue;
    await stop();
    throw new Error(`${basename(program)} did not start: ${await ended}`);
  }
  return { ended, stop };
}
