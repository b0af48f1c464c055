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

export async function clusterStore() {
  const cluster = await startCluster({ controllers: [] });
  const local = { KUBECONFIG: cluster.kubeconfig };
  const sides = [coldCommandLine({ ...local, COPPICE_STATE_NAMESPACE: 'state' }), coldCommandLine(local)];
  try {
    for (const name of ['state', 'pruned', 'side-0', 'side-1']) {
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    }
    const update = (cli, side) => (round) => {
      const items = layers(10, 10).map((item) => ({
        ...manifestOf(`side-${side}`, item),
        data: { round: `${round}` },
      }));
      return cli.apply(cli.write('small.json', { apiVersion: 'v1', kind: 'List', items }), '--name', 'small');
    };
    const small = await sideBySide(sides.map(update));
    const pruneAll = (cli) => async () => {
      const time = await prune(cluster, cli, layers(10, 100));
      // Both sides use one Namespace, so the survivor has to go too.
      await cli.apply(cli.write('none.json', { name: 'bench', items: [] }));
      return time;
    };
    const large = await sideBySide(sides.map(pruneAll));
    const row = (work, [ours, theirs], target) => ({ work, ours, against: 'the store in the home', theirs, target });
    return [
      row('Apply 100 ConfigMaps, with the store in the cluster', small, (small[1] + 1) / small[1]),
      row('Prune 1000 ConfigMaps, with the store in the cluster', large, 1.25),
    ];
  } finally {
    for (const cli of sides) await cli.close();
    await cluster.stop();
  }
}
