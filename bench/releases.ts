import { dirname } from 'node:path';
import { execa } from 'execa';
import { dump } from 'js-yaml';
import { findProgram } from '../src/support/programs.js';
import { startCluster } from '../test/helpers/cluster.js';
import { helmEnvironment } from '../test/helpers/helm.js';
import { deletionsFromNow } from './config-maps.js';
import { assertGoneInOrder, layers, seconds, sideBySide, withStack } from './measure.js';

const ITEMS = layers(3, 10);

async function inOrder(cluster, namespace, work) {
  const deletions = await deletionsFromNow(cluster, namespace);
  const time = await work();
  assertGoneInOrder(ITEMS, await deletions(ITEMS.length));
  return time;
}

async function prune(cluster, cli) {
  const items = ITEMS.map(({ name, needs }) => ({
    name,
    dependsOn: needs,
    helm: { chart: './chart', namespace: 'ours' },
  }));
  await cli.apply(cli.write('all.json', { name: 'bench', items }));
  return inOrder(cluster, 'ours', () => cli.apply(cli.write('none.json', { name: 'bench', items: [] })));
}

async function helmfileDestroy(cluster, cli) {
  const helm = await findProgram('helm', { name: 'kubernetes-helm', version: '4.2.0' });
  const program = await findProgram('helmfile', { name: 'helmfile', version: '1.5.2' });
  const releases = ITEMS.map(({ name, needs }) => ({ name, needs, namespace: 'theirs', chart: './chart' }));
  cli.write('helmfile.yaml', dump({ helmDefaults: { deleteWait: true }, releases }));
  const env = {
    ...cli.environment,
    PATH: `${dirname(helm)}:${process.env.PATH}`,
    HELMFILE_UPGRADE_NOTICE_DISABLED: 'true',
  };
  const helmfile = (...args) => execa(program, args, { cwd: cli.folder, env, extendEnv: false });
  await helmfile('sync', '--skip-deps');
  return inOrder(cluster, 'theirs', () => seconds(() => helmfile('destroy', '--skip-charts')));
}

export async function releases() {
  const cluster = await startCluster({ controllers: ['garbage-collector'] });
  try {
    for (const name of ['ours', 'theirs'])
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return await withStack(helmEnvironment(cluster), async (cli) => {
      cli.write('chart/Chart.yaml', 'apiVersion: v2\nname: one\nversion: 1.0.0\n');
      cli.write(
        'chart/templates/one.yaml',
        'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n',
      );
      const [ours, theirs] = await sideBySide([() => prune(cluster, cli), () => helmfileDestroy(cluster, cli)]);
      return [
        { work: 'Uninstall 30 releases in 3 waves', ours, against: 'helmfile with deleteWait', theirs, target: 1 },
      ];
    });
  } finally {
    await cluster.stop();
  }
}
