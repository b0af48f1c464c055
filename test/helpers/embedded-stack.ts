import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { packageFile } from '../../src/support/package-file.js';
import { childrenOf, linesOf, processes, temporaryFolder } from './processes.js';

/** This process's environment without anything that would lead Coppice to the user's own servers or cluster. */
export function isolatedEnvironment(folder) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|COPPICE_(?!CACHE$))/.test(name));
  const own = { KUBECONFIG: join(folder, 'no-kubeconfig'), TEMPORAL_CONFIG_FILE: join(folder, 'no-temporal.toml') };
  return { ...Object.fromEntries(inherited), ...own };
}

/** A working folder with a COPPICE_HOME of its own, and the real command line on it. Ends what is left running. */
export function embeddedHome(context, { name = 'home', bin = packageFile('dist/cli/main.js') } = {}) {
  const folder = temporaryFolder(context);
  const home = join(folder, name);
  const commands = [];

  function coppice(args, env = {}) {
    const command = execa(process.execPath, [bin, ...args], {
      cwd: folder,
      env: { ...isolatedEnvironment(folder), COPPICE_HOME: home, ...env },
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
    });
    commands.push(command);
    return command;
  }

  /** The object that a command prints with --json, once it has exited with `status`. */
  async function json(args, { env = {}, status = 0 } = {}) {
    const { exitCode, stdout, stderr } = await coppice([...args, '--json'], env);
    context.expect(exitCode, `${stdout}\n${stderr}\n${linesOf(join(home, 'stack.log')).join('\n')}`).toBe(status);
    return JSON.parse(stdout);
  }

  /** The stack's servers: they have a file of this home among their arguments. */
  const servers = () => processes().filter(({ command }) => command.includes(`${home}/`));

  function pids() {
    const [{ parent: stack, pid: temporal }] = servers().filter(({ command }) => command.includes('start-dev'));
    const children = childrenOf(stack);
    const find = (text) => children.filter(({ command }) => command.includes(text)).map(({ pid }) => pid);
    return { stack, temporal, guards: find('coppice-guard'), supervisors: find('supervisor-main') };
  }

  context.onTestFinished(async () => {
    for (const command of commands) command.kill('SIGKILL');
    // A background stack exits when its home is gone, even with a run at work.
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    while (servers().length > 0) await new Promise((resolve) => setTimeout(resolve, 200));
  });

  return {
    folder,
    home,
    coppice,
    json,
    servers,
    pids,
    log: () => (existsSync(join(home, 'stack.log')) ? readFileSync(join(home, 'stack.log'), 'utf8') : ''),
    journal: () => linesOf(join(folder, 'journal')),
    /** Writes an installation file, and gives the arguments that apply it. */
    apply(items, installation = 'shop') {
      writeFileSync(join(folder, `${installation}.json`), JSON.stringify({ name: installation, items }));
      return ['apply', '--yes', '-f', `${installation}.json`];
    },
  };
}

/** A command item that notes its steps in the journal. `beforeGone` is shell text that runs during its deletion. */
export const journalled = (name, dependsOn = [], beforeGone = 'true') => ({
  name,
  dependsOn,
  command: {
    apply: ['sh', '-c', `echo ${name} up >> journal`],
    delete: ['sh', '-c', `echo ${name} going >> journal && ${beforeGone} && echo ${name} gone >> journal`],
  },
});
