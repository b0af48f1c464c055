// What reading the live cluster adds to a prune, in a crowded cluster that is far away.

import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { closeConnections, connectKube, foresee, passGate, refOf } from '../src/kube/index.js';
import { startCluster } from '../test/helpers/cluster.js';
import { managing, mounting, objectsIn, widgetDefinition } from '../test/helpers/kubernetes-objects.js';
import { startTcpProxy } from '../test/helpers/tcp-proxy.js';
import { manifestOf, prune } from './config-maps.js';
import { layers, range, seconds, sideBySide, withStack } from './measure.js';

const ROUND_TRIP_MS = 50;
const GROUPS = range(300).map((index) => `g${index}.crowd${index % 20}.test`);
const WAVES = 10;

/** 20,000 objects in 20 Namespaces, of which one is the installation's. A quarter are custom resources. */
function crowd() {
  const spaces = ['ours', ...range(19).map((index) => `team-${index}`)].map(objectsIn);
  const objects = range(20_000).map((index) => {
    const [o, name] = [spaces[Math.floor(index / 20) % spaces.length], `foreign-${index}`];
    if (index % 20 === 0) return o.deployment(name, mounting(`foreign-${index + 6}`), 0);
    if (index % 20 <= 5) return o.object(`${GROUPS[index % 299]}/v1`, 'Widget', name);
    return index % 20 <= 14 ? o.configMap(name, { key: 'value' }) : o.secret(name, { key: 'value' });
  });
  return { namespaces: spaces.map(({ namespace }) => namespace), objects };
}

function smallApplication() {
  const o = objectsIn('ours');
  const role = o.clusterRole('app', managing(GROUPS[0], 'widgets'));
  const app = o.deployment('app', { serviceAccountName: 'app', ...mounting('app') }, 0);
  return [
    [app, o.service('app')],
    [o.account('app'), o.configMap('app'), o.clusterRoleBinding('app', role, 'app')],
    [role],
  ];
}

/** Creates the objects, and times all that a prune of these waves reads: the plan's look, and each step's gate. */
async function reading(cluster, waves) {
  const live = await Promise.all(waves.map((wave) => pLimit(32).map(wave, cluster.apply)));
  const orphans = live.map((wave) =>
    wave.map((object) => ({ ref: refOf({ cluster: 'bench', object }), uid: object.metadata.uid })),
  );
  const keys = new Set(orphans.flat().map(({ ref }) => ref.name));
  const claims = async (asked) =>
    asked.flatMap((key) => (keys.has(key.split('/').at(-1)) ? { key, due: true, comes: 'behind' } : []));
  closeConnections();
  const connection = await connectKube();
  const time = await seconds(async () => {
    const question = {
      orphans: orphans.flat(),
      planned: [],
      lastApplied: async () => [],
      whyNotOurs: async () => undefined,
      claims,
      signal: AbortSignal.timeout(60_000),
    };
    setMaxListeners(0, question.signal);
    assert.deepEqual(
      (await foresee(connection, 'bench', question)).flatMap(({ risks }) => risks),
      [],
    );
    const since = Date.now();
    for (const wave of orphans) {
      await pLimit(32).map(wave, async ({ ref, uid }) =>
        assert.ok('taken' in (await passGate(connection, ref, uid, { since, claims }))),
      );
    }
  });
  await pLimit(32).map(waves.flat(), cluster.delete);
  return time;
}

export async function liveCluster() {
  const cluster = await startCluster({ controllers: [], definitions: GROUPS.map((group) => widgetDefinition(group)) });
  const proxy = await startTcpProxy(cluster.server);
  try {
    const { namespaces, objects } = crowd();
    for (const batch of [namespaces, objects]) await pLimit(32).map(batch, cluster.apply);
    proxy.delayMs = ROUND_TRIP_MS;
    const KUBECONFIG = join(cluster.folder, 'far-away');
    writeFileSync(KUBECONFIG, JSON.stringify(cluster.config).replace(cluster.server, proxy.url));
    process.env.KUBECONFIG = KUBECONFIG;

    const [small] = await sideBySide([() => reading(cluster, smallApplication())]);
    const items = layers(WAVES, 10_000 / WAVES);
    const waves = range(WAVES).map((number) =>
      items.filter(({ wave }) => wave === number).map((item) => manifestOf('ours', item)),
    );
    const [large, whole] = await withStack({ KUBECONFIG }, (cli) =>
      sideBySide([() => reading(cluster, waves), () => prune(cluster, cli, items, 'ours')], 1),
    );
    const where = 'beside 20,000 objects and 300 CRDs, 50 ms away';
    return [
      {
        work: `Read the cluster for a prune of 6 objects, ${where}`,
        ours: small,
        against: '3 s',
        theirs: 3,
        target: 1,
      },
      {
        work: `Read the cluster for a prune of 10,000, ${where}`,
        ours: large,
        against: 'the rest of that prune',
        theirs: whole - large,
        target: 0.1,
      },
    ];
  } finally {
    closeConnections();
    proxy.stop();
    await cluster.stop();
  }
}
