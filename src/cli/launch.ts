// What runs first in the command, in the background stack and in a worker's thread for workflows. It loads the bundles that
// scripts/bundle-programs.js makes.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { CachedScript } from '../support/index.js';
import { collectGarbageAsUsual } from '../worker/internal.js';

type Program = 'command' | 'stack' | 'thread';
type Loaders = Record<string, () => unknown>;

/** Finding out whether a cache can grow takes time, which is not noticed in a process that has run this long. */
const LONG_LIVED_SECONDS = 3;

export function launch(folder: string, program: Program): void {
  const use = program === 'command' ? nameOfCommand() : program;
  const require = createRequire(join(folder, 'programs.cjs'));
  const scripts: CachedScript[] = [];
  let libraries: Loaders | undefined;

  function run(bundle: 'programs' | 'libraries' | 'thread'): Loaders {
    const file = join(folder, `${bundle}.cjs`);
    const cached = new CachedScript(readFileSync(file), file, `${use}-${bundle}`);
    scripts.push(cached);
    const module = { exports: {} };
    cached.script.runInThisContext()(module, require, file, folder, loadLibrary);
    return module.exports;
  }

  function loadLibrary(name: string): unknown {
    libraries ??= run('libraries');
    return libraries[name]?.();
  }

  if (program === 'thread') {
    // The SDK ends its thread without an `exit` event, after this request.
    require('node:worker_threads').parentPort.on('message', ({ input }: { input?: { type: string } }) => {
      if (input?.type === 'destroy') saveCaches(scripts, 0);
    });
    run('thread')[program]?.();
  } else {
    process.once('exit', (status) => saveCaches(scripts, status));
    run('programs')[program]?.();
  }
}

function saveCaches(scripts: CachedScript[], status: number): void {
  const isLongLived = process.uptime() >= LONG_LIVED_SECONDS;
  // A command that failed at once has compiled too little for the next.
  for (const script of scripts.filter(({ wasCached }) => isLongLived || (!wasCached && status === 0))) {
    // V8 refuses code that was saved under other flags than a process starts with.
    collectGarbageAsUsual();
    script.save();
  }
}

function nameOfCommand(): string {
  const words = process.argv.slice(2);
  const name = words.find((word) => !word.startsWith('-')) ?? '';
  return /^[a-z]{1,20}$/.test(name) && !words.includes('--help') && !words.includes('-h') ? name : 'help';
}
