// A small update of plain objects, beside kubectl: from cold, and against a running stack.

import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { findTemporal } from '../src/worker/embedded/temporal-server.js';
import { startCluster } from '../test/helpers/cluster.js';
import { kubectlCommand } from '../test/helpers/kubectl.js';
import { manifestOf, pathIn, writeList } from './config-maps.js';
import { coldCommandLine, commandLine, layers, seconds, sideBySide } from './measure.js';

const TEN = layers(1, 10);

export async function tenObjects() {
  const cluster = await startCluster({ controllers: [] });
  const env = { KUBECONFIG: cluster.kubeconfig };
  const [cold, warm] = [coldCommandLine(env), commandLine(env)];
  const fresh = coldCommandLine({ ...env, COPPICE_CACHE: join(cold.folder, 'cache'), PATH: await pathWithTemporal() });
  const [kubectl, ...access] = await kubectlCommand(cluster);
  let updates = 0;

  /** Each call changes all ten objects of the Namespace through `apply`, and checks them. */
  const side = (namespace, cli, apply) => async () => {
    const data = { update: `${++updates}` };
    const objects = TEN.map((item) => ({ ...manifestOf(namespace, item), data }));
    const time = await apply(writeList(cli, `${namespace}.json`, objects));
    const { items } = (await cluster.request('GET', pathIn(namespace))).body;
    assert.deepEqual(
      items.map((object) => object.data),
      TEN.map(() => data),
    );
    return time;
  };
  const sides = {
    kubectl: side('kubectl', cold, (file) =>
      seconds(() => execa(kubectl, [...access, 'apply', '--server-side', '-f', file], { cwd: cold.folder })),
    ),
    cold: side('cold', cold, (file) => cold.apply(file, '--name', 'bench')),
    fresh: side('fresh', fresh, (file) => {
      for (const folder of [fresh.environment.COPPICE_HOME, fresh.environment.COPPICE_CACHE])
        rmSync(folder, { recursive: true, force: true });
      return fresh.apply(file, '--name', 'bench', '--adopt');
    }),
    warm: side('warm', warm, (file) => warm.apply(file, '--name', 'bench')),
  };

  try {
    for (const name of Object.keys(sides))
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    await warm.dev();
    await sideBySide([sides.kubectl, sides.cold, sides.warm], 1);
    const [theirs, fromCold, fromNothing, running] = await sideBySide(Object.values(sides));
    return [
      { work: 'Update 10 ConfigMaps from cold', ours: fromCold, target: 13 },
      { work: 'The same with a new home and no code cache', ours: fromNothing },
      { work: 'The same against a running stack', ours: running },
    ].map((row) => ({ ...row, against: 'kubectl apply --server-side', theirs }));
  } finally {
    for (const cli of [cold, fresh, warm]) await cli.close();
    await cluster.stop();
  }
}

const pathWithTemporal = async () => [dirname(await findTemporal()), process.env.PATH].join(delimiter);
