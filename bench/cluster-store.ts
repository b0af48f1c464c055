import { startCluster } from '../test/helpers/cluster.js';
import { manifestOf, prune } from './config-maps.js';
import { coldCommandLine, layers, sideBySide } from './measure.js';

/** Times `work` with the store in the cluster and in the home. Each side has a Namespace of its own for its objects. */
async function compare(work) {
  const cluster = await startCluster({ controllers: [] });
  const local = { KUBECONFIG: cluster.kubeconfig };
  const sides = [coldCommandLine({ ...local, COPPICE_STATE_NAMESPACE: 'state' }), coldCommandLine(local)];
  try {
    for (const name of ['state', 'side-0', 'side-1']) {
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    }
    const timed = sides.map((cli, side) => (round) => work({ cluster, cli, namespace: `side-${side}`, round }));
    const [ours, theirs] = await sideBySide(timed);
    return { ours, theirs, against: 'the store in the home' };
  } finally {
    for (const cli of sides) await cli.close();
    await cluster.stop();
  }
}

export async function applyWithClusterStore() {
  const row = await compare(({ cli, namespace, round }) => {
    const items = layers(10, 10).map((item) => ({ ...manifestOf(namespace, item), data: { round: `${round}` } }));
    return cli.apply(cli.write('all.json', { apiVersion: 'v1', kind: 'List', items }), '--name', 'bench');
  });
  // The target is one second more.
  return [{ ...row, work: 'Apply 100 ConfigMaps, with the store in the cluster', target: 1 + 1 / row.theirs }];
}

export async function pruneWithClusterStore() {
  const row = await compare(({ cluster, cli, namespace }) => prune(cluster, cli, layers(10, 100), namespace));
  return [{ ...row, work: 'Prune 1000 ConfigMaps, with the store in the cluster', target: 1.25 }];
}
