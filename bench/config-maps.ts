import { setTimeout as sleep } from 'node:timers/promises';
import { watchDeletions } from '../test/helpers/helm.js';
import { assertGoneInOrder } from './measure.js';

export const pathIn = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;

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

/** One List, since kubectl reads the cluster's schemas again for each document of a YAML file. */
export const writeList = (cli, file, items) => cli.write(file, { apiVersion: 'v1', kind: 'List', items });

/** Runs `work`, and checks its deletions by the API server's own record. That is read afterwards, so it costs no time. */
export async function inOrder(cluster, namespace, items, work) {
  const { resourceVersion } = (await cluster.request('GET', `${pathIn(namespace)}?limit=1`)).body.metadata;
  const time = await work();
  const deleted = await watchDeletions(cluster, namespace, resourceVersion);
  for (let waited = 0; deleted().length < items.length && waited < 300; waited++) await sleep(100);
  assertGoneInOrder(items, deleted());
  return time;
}

/** Installs the items beside one survivor, and times the update that drops them. */
export async function prune(cluster, cli, items, namespace) {
  const survivor = manifestOf(namespace, { name: 'survivor', needs: [] });
  const apply = (objects) => cli.apply(writeList(cli, 'objects.json', objects), '--name', 'bench');
  await apply([survivor, ...items.map((item) => manifestOf(namespace, item))]);
  return inOrder(cluster, namespace, items, () => apply([survivor]));
}
