// What runs first in the command, the background stack and a worker's workflow thread. All three are in one bundle.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { CachedScript, setting } from '../support/index.js';
import { collectGarbageAsUsual } from '../worker/internal.js';

export type Program = 'command' | 'stack' | 'workflowThread';

/** Finding out whether a cache can grow takes time, which is not noticed in a process that has run this long. */
const LONG_LIVED_SECONDS = 3;

export function launch(bundle: string, program: Program): void {
  const cached = new CachedScript(readFileSync(bundle), bundle, program === 'command' ? useOfCommand() : program);
  const beforeEnd = (status: number): void => {
    // A command that failed at once has compiled too little for the next.
    if (process.uptime() < LONG_LIVED_SECONDS && (cached.wasCached || status !== 0)) return;
    // V8 refuses code that was saved under other flags than a process starts with.
    collectGarbageAsUsual();
    cached.save();
  };
  const require = createRequire(bundle);
  if (program === 'workflowThread') {
    // The SDK ends its thread without an `exit` event, after this request.
    require('node:worker_threads').parentPort.on('message', ({ input }: { input?: { type: string } }) => {
      if (input?.type === 'destroy') beforeEnd(0);
    });
  } else process.once('exit', beforeEnd);

  const module = { exports: {} as Record<Program, () => void> };
  cached.script.runInThisContext()(module, require, bundle, dirname(bundle));
  module.exports[program]();
}

function useOfCommand(): string {
  const words = process.argv.slice(2);
  const name = words.find((word) => !word.startsWith('-')) ?? '';
  if (!/^[a-z]{1,20}$/.test(name) || words.includes('--help') || words.includes('-h')) return 'help';
  return setting('TEMPORAL_ADDRESS') ? `${name}-remote` : name;
}
