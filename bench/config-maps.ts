import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { startCluster } from '../test/helpers/cluster.js';
import { watchDeletions } from '../test/helpers/helm.js';
import { assertGoneInOrder, layers, median, ROUNDS, range, seconds, sideBySide, withStack } from './measure.js';

const CONNECTIONS = 32;
const pathIn = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;

export const manifestOf = (namespace, { name, needs }) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: {
    name,
    namespace,
    annotations: Object.fromEntries(
      needs.map((need) => ['config.kubernetes.io/depends-on', `/namespaces/${namespace}/ConfigMap/${need}`]),
    ),
  },
  data: { name },
});

async function withCluster(work) {
  const cluster = await startCluster({ controllers: [] });
  try {
    for (const name of ['floor', 'pruned'])
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return await withStack({ KUBECONFIG: cluster.kubeconfig }, (cli) => work(cluster, cli));
  } finally {
    await cluster.stop();
  }
}

/** The API server's own record of the deletions since now. It is read afterwards, so it costs the run nothing. */
export async function deletionsFromNow(cluster, namespace) {
  const { resourceVersion } = (await cluster.request('GET', `${pathIn(namespace)}?limit=1`)).body.metadata;
  return async (count) => {
    const deleted = await watchDeletions(cluster, namespace, resourceVersion);
    for (let waited = 0; deleted().length < count && waited < 300; waited++) await sleep(100);
    return deleted();
  };
}

export async function prune(cluster, cli, items, namespace = 'pruned') {
  const survivor = manifestOf(namespace, { name: 'survivor', needs: [] });
  const list = (objects) => ({ apiVersion: 'v1', kind: 'List', items: objects });
  await cli.apply(
    cli.write('all.json', list([survivor, ...items.map((item) => manifestOf(namespace, item))])),
    '--name',
    'bench',
  );
  const deletions = await deletionsFromNow(cluster, namespace);
  const time = await cli.apply(cli.write('one.json', list([survivor])), '--name', 'bench');
  assertGoneInOrder(items, await deletions(items.length));
  return time;
}

async function floor(cluster, items) {
  const each = (request, code) =>
    pLimit(CONNECTIONS).map(items, async (item) => assert.equal((await request(item)).code, code));
  await each((item) => cluster.request('POST', pathIn('floor'), manifestOf('floor', item)), 201);
  return seconds(() => each(({ name }) => cluster.request('DELETE', `${pathIn('floor')}/${name}`), 200));
}

export const pruneConfigMaps = (count, target) => () =>
  withCluster(async (cluster, cli) => {
    const items = layers(10, count / 10);
    const [ours, theirs] = await sideBySide([() => prune(cluster, cli, items), () => floor(cluster, items)]);
    return [{ work: `Prune ${count} ConfigMaps in 10 waves`, ours, against: 'plain DELETE requests', theirs, target }];
  });

export const chain = () =>
  withCluster(async (cluster, cli) => {
    const times = [];
    for (const _ of range(ROUNDS)) times.push(await prune(cluster, cli, layers(1000, 1)));
    return [
      { work: 'Prune a chain of 1000 ConfigMaps', ours: median(times), against: '40 ms a wave', theirs: 40, target: 1 },
    ];
  });
