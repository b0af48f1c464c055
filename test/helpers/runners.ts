import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createCli } from './cli.js';
import { processes } from './processes.js';

/** The command line as a CI system runs it: every command has a new, empty home. `env` is added to each one's environment. */
export function createRunners(env) {
  const cli = createCli({ CI: 'true', GITHUB_RUN_ID: '', ...env });
  const homes = new Set<string>();

  /** Kills the stack of this home, whose servers and programs die with it, and removes the home. */
  function wipe(home) {
    for (const pid of stacksOf(home)) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It has exited meanwhile.
      }
    }
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    homes.delete(home);
  }

  /** Starts a command. As soon as it exits, or at `kill`, all that it has started is killed. */
  function start(args, more = {}) {
    const home = mkdtempSync(join(cli.folder, 'runner-'));
    homes.add(home);
    const name = `https://ci.example/${basename(home)}`;
    const { child, sees } = cli.start([...args, '--json'], { env: { CI_JOB_URL: name, ...more, COPPICE_HOME: home } });
    const ended = child.then(({ exitCode, stdout, stderr }) => {
      wipe(home);
      return { exitCode, stderr, json: exitCode === undefined ? undefined : JSON.parse(stdout) };
    });
    const kill = () => {
      child.kill('SIGKILL');
      return ended;
    };
    return { name, home, sees, ended, kill };
  }

  return {
    ...cli,
    start,
    /** Resolves to the command's exit code, standard error and JSON. */
    job: (args, more) => start(args, more).ended,
    /** The same commands with one home that is kept. */
    laptop: cli,
    async close() {
      await cli.close();
      for (const home of [...homes, cli.environment.COPPICE_HOME]) wipe(home);
    },
  };
}

/** A stack is known by its program and by the home in its environment. */
export function stacksOf(home) {
  const isAtHome = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').includes(`COPPICE_HOME=${home}`);
    } catch {
      return false;
    }
  };
  return processes().flatMap(({ pid, command }) => (command.includes('stack-main') && isAtHome(pid) ? pid : []));
}
