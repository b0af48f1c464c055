import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { dump } from 'js-yaml';
import { findProgram } from '../src/support/programs.js';
import { inOrder } from './config-maps.js';
import { withFarCluster } from './far-cluster.js';
import { layers, range, seconds, sideBySide } from './measure.js';

const ITEMS = layers(3, 10);

/** Returns a function that times one helmfile command on the same releases, in a Namespace of their own. */
async function helmfileIn(cli) {
  const helm = await findProgram('helm', { name: 'kubernetes-helm', version: '4.2.0' });
  const program = await findProgram('helmfile', { name: 'helmfile', version: '1.5.2' });
  const releases = ITEMS.map(({ name, needs }) => ({ name, needs, namespace: 'theirs', chart: './chart' }));
  cli.write('helmfile.yaml', dump({ helmDefaults: { deleteWait: true }, releases }));
  const env = {
    ...cli.environment,
    PATH: `${dirname(helm)}:${process.env.PATH}`,
    HELMFILE_UPGRADE_NOTICE_DISABLED: 'true',
  };
  return (...args) => seconds(() => execa(program, args, { cwd: cli.folder, env, extendEnv: false }));
}

function writeChart(cli) {
  cli.write('chart/Chart.yaml', 'apiVersion: v2\nname: one\nversion: 1.0.0\n');
  cli.write('chart/templates/one.yaml', 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n');
}

async function compare({ cluster, cli }) {
  writeChart(cli);
  const items = ITEMS.map(({ name, needs }) => ({
    name,
    dependsOn: needs,
    helm: { chart: './chart', namespace: 'ours' },
  }));
  const [all, none] = [
    cli.write('all.json', { name: 'bench', items }),
    cli.write('none.json', { name: 'bench', items: [] }),
  ];
  const helmfile = await helmfileIn(cli);
  const sync = () => helmfile('sync', '--skip-deps');
  async function applyAgain() {
    const time = await cli.apply(all);
    const { body } = await cluster.request('GET', '/api/v1/namespaces/ours/secrets?labelSelector=owner%3Dhelm');
    assert.equal(body.items.length, ITEMS.length, 'no release has a second revision');
    return time;
  }
  const [install, theirInstall, again, theirAgain, uninstall, theirUninstall] = await sideBySide([
    () => cli.apply(all),
    sync,
    applyAgain,
    sync,
    () => inOrder(cluster, 'ours', ITEMS, () => cli.apply(none)),
    () => inOrder(cluster, 'theirs', ITEMS, () => helmfile('destroy', '--skip-charts')),
  ]);
  const against = 'helmfile sync';
  return [
    { work: 'Install 30 releases in 3 levels', ours: install, against, theirs: theirInstall, target: 0.6 },
    { work: 'Apply 30 unchanged releases', ours: again, against, theirs: theirAgain, target: 0.25 },
    {
      work: 'Uninstall 30 releases in 3 waves',
      ours: uninstall,
      against: 'helmfile with deleteWait',
      theirs: theirUninstall,
      target: 0.5,
    },
  ];
}

export const releases = () => withFarCluster({ delayMs: 0 }, compare);

/** The proxy counts all that the client sends, so a TLS handshake counts as well. */
export const planRequests = () =>
  withFarCluster({ delayMs: 1 }, async ({ cli, proxy }) => {
    writeChart(cli);
    const items = range(200).map((index) => ({ name: `r${index}`, helm: { chart: './chart', namespace: 'ours' } }));
    const file = cli.write('all.json', { name: 'bench', items });
    await cli.apply(file);
    // A new worker has nothing in its caches.
    cli.stack.child.kill('SIGTERM');
    await cli.stack.child;
    await cli.dev();
    const before = proxy.requests;
    const { stdout } = await cli.run(['plan', '-f', file]);
    assert.match(stdout, /No changes/);
    const ours = proxy.requests - before;
    return [
      { work: 'Plan 200 unchanged releases', ours, against: 'The limit', theirs: 30, target: 1, unit: 'requests' },
    ];
  });
