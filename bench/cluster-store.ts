import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../test/helpers/cluster.js';
import { stacksOf } from '../test/helpers/runners.js';
import { manifestOf, prune } from './config-maps.js';
import { commandLine, layers, sideBySide } from './measure.js';

/** A command line whose every command starts a stack, as in CI. With a state Namespace, its home is new each time too. */
function coldCommandLine(env) {
  const cli = commandLine(env);
  const home = cli.environment.COPPICE_HOME;
  return {
    ...cli,
    async apply(...args) {
      const time = await cli.apply(...args);
      while (stacksOf(home).length > 0) await sleep(500);
      if (env.COPPICE_STATE_NAMESPACE) rmSync(home, { recursive: true });
      return time;
    },
  };
}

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
