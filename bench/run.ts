// npm run bench [-- NAME...]. docs/performance.md has the method and the figures.

import { besideHelm, largeChart } from './charts.js';
import { applyWithClusterStore, pruneWithClusterStore } from './cluster-store.js';
import { commands, eager } from './commands.js';
import { disk } from './disk.js';
import { everyCommand } from './every-command.js';
import { listFleet } from './fleet.js';
import { installations, scaleOut, thousandInstallations } from './installations.js';
import { liveCluster } from './live-cluster.js';
import { besideKapp, chain, installObjects, pruneObjects, unchangedObjects } from './objects.js';
import { publicChart } from './public-chart.js';
import { recovery } from './recovery.js';
import { planRequests, releases } from './releases.js';
import { planner, scale } from './scale.js';
import { startUp } from './start-up.js';
import { tenObjects } from './ten-objects.js';

const BENCHMARKS = {
  planner,
  'prune-10000': pruneObjects(10_000, 1.6),
  'prune-1000': pruneObjects(1000, 1.7),
  'live-cluster': liveCluster,
  install: installObjects,
  unchanged: unchangedObjects,
  kapp: besideKapp,
  'cluster-100': applyWithClusterStore,
  'cluster-1000': pruneWithClusterStore,
  commands,
  releases,
  'plan-requests': planRequests,
  'chart-2000': besideHelm(2000, 0, [0.5]),
  'chart-far': besideHelm(300, 50, [0.3, 0.5, 0.5]),
  'chart-10000': largeChart,
  'chart-public': publicChart,
  'every-command': everyCommand,
  chain,
  eager,
  scale,
  'start-up': startUp,
  'ten-objects': tenObjects,
  disk,
  recovery,
  installations,
  'installations-1000': thousandInstallations,
  list: listFleet,
  'scale-out': scaleOut,
};

// With it, every start of Node.js reads certificates first, which would flatter the ratios to `node -e 0`.
delete process.env.NODE_EXTRA_CA_CERTS;

const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown.length > 0) {
  console.error(`There is no benchmark ${unknown.join(', ')}. There are: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

console.log('| Work | Coppice | Against | That | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- | --- |');
for (const name of asked.length > 0 ? asked : Object.keys(BENCHMARKS)) {
  for (const { work, ours, against, theirs, target, unit = 's' } of await BENCHMARKS[name]()) {
    const shown = (value) => `${Number(value.toPrecision(3))} ${unit}`;
    const isMet = !target || ours / theirs <= target;
    if (!isMet) process.exitCode = 1;
    const comparison = against ? [against, shown(theirs), (ours / theirs).toFixed(2)] : ['', '', ''];
    const verdict = target ? [Number(target.toFixed(2)), isMet ? 'yes' : 'no'] : ['', ''];
    console.log(`| ${[work, shown(ours), ...comparison, ...verdict].join(' | ')} |`);
  }
}
