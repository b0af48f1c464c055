// A chart that is not part of this project, beside Helm. docs/performance.md says what BENCH_CHART must hold.

import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { revisionsOf } from '../test/helpers/helm.js';
import { startJobController } from '../test/helpers/job-controller.js';
import { withFarCluster } from './far-cluster.js';
import { ROUNDS, sideBySide } from './measure.js';

const DELAY_MS = 50;
const CONTROLLERS = ['garbage-collector', 'deployment', 'replicaset', 'daemonset', 'statefulset'];

/** Runs `work` while stand-ins for the kubelet and the Job controller let every Pod and Job succeed. */
async function withWorkloads(cluster, work) {
  const jobs = startJobController(cluster);
  let isOver = false;
  const kubelet = (async () => {
    for (; !isOver; await sleep(200)) await cluster.markPodsReady('ours');
  })();
  try {
    return await work();
  } finally {
    isOver = true;
    await Promise.all([kubelet, jobs.stop()]);
  }
}

/** The two sides take turns with one release, since a chart's cluster-wide objects can exist only once. */
function stepsOf(folder, { cluster, cli, helm }) {
  const values = resolve(folder, 'values.yaml');
  function ours(version) {
    const helm = version && { chart: resolve(folder, version), namespace: 'ours', valuesFiles: [values] };
    return cli.apply(cli.write('items.json', { name: 'bench', items: version ? [{ name: 'app', helm }] : [] }));
  }
  function theirs(version) {
    const args = version
      ? ['upgrade', '--install', 'app', resolve(folder, version), '-f', values]
      : ['uninstall', 'app'];
    return helm(...args, '--wait', '--namespace=ours');
  }
  const outcomes = [
    ['old', ['deployed']],
    ['new', ['superseded', 'deployed']],
    [undefined, []],
  ];
  return [theirs, ours].flatMap((side) =>
    outcomes.map(([version, revisions]) => async () => {
      const time = await side(version);
      assert.deepEqual(await revisionsOf(cluster, 'ours', 'app'), revisions);
      return time;
    }),
  );
}

export async function publicChart() {
  const folder = process.env.BENCH_CHART;
  if (!folder) {
    console.error('BENCH_CHART is not set, so the rows of a public chart are left out.');
    return [];
  }
  const times = await withFarCluster({ delayMs: DELAY_MS, controllers: CONTROLLERS }, (place) =>
    withWorkloads(place.cluster, () => sideBySide(stepsOf(folder, place), Math.min(ROUNDS, 3))),
  );
  return ['Install', 'Upgrade', 'Uninstall'].map((verb, index) => ({
    work: `${verb} a public chart, at a round trip of ${DELAY_MS} ms`,
    ours: times[3 + index],
    against: `helm ${verb.toLowerCase()} --wait`,
    theirs: times[index],
    target: verb === 'Install' ? undefined : 0.5,
  }));
}
