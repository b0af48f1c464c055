import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { shellWord } from '../../src/support/shell.js';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const USERS_SETTINGS = /^(TEMPORAL_|COPPICE_(?!CACHE$)|(NO|FORCE)_COLOR$|CI$)/;

/** The built `coppice`, in a folder of its own, with none of the user's settings. `env` adds to its environment. */
export function createCli(env = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-cli-')));
  const started = [];

  /** Writes a file into the working folder, as JSON unless it is text. Returns its name. */
  function write(name, content) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
    return name;
  }

  const environment = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !USERS_SETTINGS.test(name))),
    COPPICE_HOME: join(folder, 'home'),
    KUBECONFIG: join(folder, write('kubeconfig', '')),
    TEMPORAL_CONFIG_FILE: join(folder, write('temporal.toml', '[profile.default]\n')),
    ...env,
  };

  function spawn(program, args, options) {
    const settings = {
      cwd: folder,
      extendEnv: false,
      reject: false,
      all: true,
      forceKillAfterDelay: 30_000,
      ...options,
    };
    const child = execa(program, args, { ...settings, env: { ...environment, ...options.env } });
    started.push(child);
    let output = '';
    let readUpTo = 0;
    let hasEnded = false;
    child.then(() => {
      hasEnded = true;
    });
    child.all.on('data', (chunk) => {
      output += chunk;
    });
    /** Waits for `text` in what the command has printed since the last such text. Resolves to all its output. */
    async function sees(text) {
      const deadline = Date.now() + 120_000;
      while (!hasEnded && !output.includes(text, readUpTo) && Date.now() < deadline) await sleep(20);
      assert.ok(output.includes(text, readUpTo), `expected ${JSON.stringify(text)} in:\n${output.slice(readUpTo)}`);
      readUpTo = output.indexOf(text, readUpTo) + text.length;
      return output;
    }
    return { child, sees };
  }

  /** Starts a command without a terminal. Awaiting `child` gives execa's result. */
  const start = (args, options = {}) => spawn(process.execPath, [MAIN, ...args], { input: '', ...options });

  const run = async (args, options = {}) => start(args, options).child;

  return {
    folder,
    environment,
    write,
    read: (name) => readFileSync(join(folder, name), 'utf8'),
    start,
    run,

    /** Runs a command with `--json`. Parsing all of standard output checks that it is one object. */
    async json(args, options = {}) {
      const { exitCode, stdout, stderr } = await run([...args, '--json'], options);
      return { exitCode, stderr, json: JSON.parse(stdout) };
    },

    /** Starts a command on a pseudo-terminal, through util-linux's `script`. */
    inTerminal(args, options = {}) {
      const command = `exec ${[process.execPath, MAIN, ...args].map(shellWord).join(' ')}`;
      const { child, sees } = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
        env: { TERM: 'xterm', SHELL: '/bin/sh', ...options.env },
      });
      return { child, sees, type: (keys) => child.stdin.write(keys) };
    },

    /** Runs `coppice dev` until `close`, so that no command leaves a stack in the background. */
    async dev() {
      const { child, sees } = start(['dev']);
      const [, uiUrl, address] = (await sees('Ctrl-C')).match(/ready.* (http\S+) .* (\S+:\d+)\./);
      return { child, address, uiUrl };
    },

    /** Ends what is still running, the newest first, and removes the folder. */
    async close() {
      for (const child of started.reverse()) {
        child.kill('SIGTERM');
        await child;
      }
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
