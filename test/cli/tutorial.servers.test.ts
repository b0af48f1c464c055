import { chmodSync, mkdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { packageFile } from '../../src/support/package-file.js';
import { findProgram } from '../../src/support/programs.js';
import { shellWord } from '../../src/support/shell.js';
import { createCli, MAIN } from '../helpers/cli.js';
import { startCluster } from '../helpers/cluster.js';
import { namespace } from '../helpers/kubernetes-objects.js';
import { WITH_VOLUMES } from '../helpers/volumes.js';

let cli;
let cluster;
beforeAll(async () => {
  cluster = await startCluster({ controllers: WITH_VOLUMES });
  cli = createCli({ KUBECONFIG: cluster.kubeconfig });
  await cli.dev();
});
afterAll(async () => {
  await cli?.close();
  await cluster?.stop();
});

/** Each `sh` block of the page, with the `text` block that follows it. The installation is tested in test/package. */
const steps = [
  ...readFileSync(packageFile('docs/tutorial.md'), 'utf8').matchAll(/^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?/gms),
].map(([, script, shown = '']) => ({ script, lines: shown.split('\n').filter(Boolean) }));

test("the tutorial's commands print what it shows", async () => {
  const kubectl = await findProgram('kubectl', { name: 'kubernetes-client', version: '1.34.3' });
  const launcher = cli.write('bin/coppice', `#!/bin/sh\nexec ${shellWord(process.execPath)} ${shellWord(MAIN)} "$@"\n`);
  chmodSync(join(cli.folder, launcher), 0o755);
  const PATH = [join(cli.folder, 'bin'), dirname(kubectl), process.env.PATH].join(delimiter);
  const cwd = join(cli.folder, 'empty');
  mkdirSync(cwd);
  const env = { ...cli.environment, PATH, KUBECACHEDIR: join(cli.folder, 'kube-cache') };

  expect(steps.length).toBeGreaterThan(5);
  for (const { script, lines } of steps) {
    const running = execa('sh', ['-ec', script], { cwd, env, extendEnv: false, all: true, reject: false, input: '' });
    while (!(await Promise.race([running, sleep(300)]))) await cluster.markPodsReady('tutorial');
    const { all, exitCode } = await running;
    for (const line of lines) expect(all, script).toContain(line);
    expect(exitCode, all).toBe(lines.includes('Stuck') ? 3 : 0);
  }
  expect(await cluster.exists(namespace('tutorial'))).toBe(false);
});
