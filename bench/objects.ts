// Plain objects against a running stack, beside bare requests, kubectl and kapp.

import assert from 'node:assert/strict';
import { execa } from 'execa';
import pLimit from 'p-limit';
import which from 'which';
import { startCluster } from '../test/helpers/cluster.js';
import { kubectlCommand } from '../test/helpers/kubectl.js';
import { inOrder, manifestOf, pathIn, prune, writeList } from './config-maps.js';
import { layers, median, ROUNDS, range, seconds, sideBySide, withStack } from './measure.js';

const CONNECTIONS = 32;
const THOUSAND = layers(10, 100);

async function withCluster(work) {
  const cluster = await startCluster({ controllers: [] });
  try {
    for (const name of ['ours', 'theirs', 'kapp-apps'])
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return await withStack({ KUBECONFIG: cluster.kubeconfig }, (cli) => work(cluster, cli));
  } finally {
    await cluster.stop();
  }
}

const manifestsOf = (namespace, items) => items.map((item) => manifestOf(namespace, item));

const each = (items, request, code) =>
  pLimit(CONNECTIONS).map(items, async (item) => assert.equal((await request(item)).code, code));

const applyEach = (cluster, items) =>
  each(
    items,
    (item) =>
      cluster.request(
        'PATCH',
        `${pathIn('theirs')}/${item.name}?fieldManager=floor&force=true`,
        manifestOf('theirs', item),
        'application/apply-patch+yaml',
      ),
    201,
  );

const deleteEach = (cluster, items) =>
  each(items, ({ name }) => cluster.request('DELETE', `${pathIn('theirs')}/${name}`), 200);

/** The resourceVersion of each ConfigMap, by name. */
async function versionsIn(cluster, namespace) {
  const { items } = (await cluster.request('GET', pathIn(namespace))).body;
  return new Map(items.map(({ metadata }) => [metadata.name, metadata.resourceVersion]));
}

/** Times an install into an empty Namespace, checks it, and then removes everything again. */
async function install(cluster, cli) {
  const time = await cli.apply(writeList(cli, 'all.json', manifestsOf('ours', THOUSAND)), '--name', 'bench');
  assert.equal((await versionsIn(cluster, 'ours')).size, THOUSAND.length);
  assert.equal((await cli.run(['destroy', 'bench', '--yes'])).exitCode, 0);
  return time;
}

export const pruneObjects = (count, target) => () =>
  withCluster(async (cluster, cli) => {
    const items = layers(10, count / 10);
    const floor = () => applyEach(cluster, items).then(() => seconds(() => deleteEach(cluster, items)));
    const [ours, theirs] = await sideBySide([() => prune(cluster, cli, items, 'ours'), floor]);
    return [{ work: `Prune ${count} ConfigMaps in 10 waves`, ours, against: 'bare DELETEs', theirs, target }];
  });

export const installObjects = () =>
  withCluster(async (cluster, cli) => {
    async function floor() {
      const time = await seconds(() => applyEach(cluster, THOUSAND));
      await deleteEach(cluster, THOUSAND);
      return time;
    }
    const [ours, theirs] = await sideBySide([() => install(cluster, cli), floor]);
    return [
      { work: 'Install 1000 ConfigMaps in 10 levels', ours, against: 'bare server-side applies', theirs, target: 2 },
    ];
  });

export const unchangedObjects = () =>
  withCluster(async (cluster, cli) => {
    const [own, other] = ['ours', 'theirs'].map((side) => writeList(cli, `${side}.json`, manifestsOf(side, THOUSAND)));
    const [program, ...access] = await kubectlCommand(cluster);
    const sides = [
      () => cli.apply(own, '--name', 'bench'),
      () => seconds(() => execa(program, [...access, 'apply', '--server-side', '-f', other], { cwd: cli.folder })),
    ];
    await sideBySide(sides, 1);
    const installed = await versionsIn(cluster, 'ours');
    const [ours, theirs] = await sideBySide(sides);
    assert.deepEqual(await versionsIn(cluster, 'ours'), installed);
    return [
      { work: 'Apply 1000 unchanged ConfigMaps', ours, against: 'kubectl apply --server-side', theirs, target: 0.25 },
    ];
  });

export const chain = () =>
  withCluster(async (cluster, cli) => {
    const times = [];
    for (const _ of range(ROUNDS)) times.push(await prune(cluster, cli, layers(1000, 1), 'ours'));
    return [
      { work: 'Prune a chain of 1000 ConfigMaps', ours: median(times), against: '40 ms a wave', theirs: 40, target: 1 },
    ];
  });

/** The same order in kapp's terms: a level is applied after the next one, and deleted before it. */
function forKapp({ name, wave }) {
  const manifest = manifestOf('theirs', { name, needs: [] });
  manifest.metadata.annotations = {
    'kapp.k14s.io/change-group': `level-${wave}`,
    'kapp.k14s.io/change-rule.apply': `upsert after upserting level-${wave + 1}`,
    'kapp.k14s.io/change-rule.delete': `delete before deleting level-${wave + 1}`,
  };
  return manifest;
}

/** Has no rows unless kapp is on PATH, since conda-forge does not have it. */
export async function besideKapp() {
  const program = which.sync('kapp', { nothrow: true });
  if (!program) {
    console.error('kapp is not on PATH, so its rows are left out.');
    return [];
  }
  return withCluster(async (cluster, cli) => {
    const flags = [
      ...['--app=bench', '--namespace=kapp-apps', '--yes', `--kubeconfig=${cluster.kubeconfig}`],
      ...[`--apply-concurrency=${CONNECTIONS}`, `--wait-concurrency=${CONNECTIONS}`],
      // By default kapp pauses for seconds between its checks.
      ...['--apply-check-interval=50ms', '--wait-check-interval=50ms'],
    ];
    const deploy = (file) => seconds(() => execa(program, ['deploy', ...flags, '-f', file], { cwd: cli.folder }));
    const survivor = manifestOf('theirs', { name: 'survivor', needs: [] });
    const [installing, pruning, theirInstall, theirPrune] = await sideBySide([
      () => install(cluster, cli),
      async () => {
        const time = await prune(cluster, cli, THOUSAND, 'ours');
        assert.equal((await cli.run(['destroy', 'bench', '--yes'])).exitCode, 0);
        return time;
      },
      () => deploy(writeList(cli, 'kapp-all.json', [survivor, ...THOUSAND.map(forKapp)])),
      () => inOrder(cluster, 'theirs', THOUSAND, () => deploy(writeList(cli, 'kapp-one.json', [survivor]))),
    ]);
    const against = 'kapp deploy';
    return [
      { work: 'Install 1000 ConfigMaps in 10 levels', ours: installing, against, theirs: theirInstall, target: 0.45 },
      { work: 'Prune 1000 ConfigMaps in 10 waves', ours: pruning, against, theirs: theirPrune, target: 0.65 },
    ];
  });
}
