// npm run bench [-- NAME...]. docs/performance.md has the method and the figures.

import { applyWithClusterStore, pruneWithClusterStore } from './cluster-store.js';
import { commands, eager } from './commands.js';
import { chain, pruneConfigMaps } from './config-maps.js';
import { installations } from './installations.js';
import { recovery } from './recovery.js';
import { releases } from './releases.js';
import { planner, scale } from './scale.js';
import { startUp } from './start-up.js';

const BENCHMARKS = {
  planner,
  'prune-10000': pruneConfigMaps(10_000, 1.4),
  'prune-1000': pruneConfigMaps(1000, 2),
  'cluster-100': applyWithClusterStore,
  'cluster-1000': pruneWithClusterStore,
  commands,
  releases,
  chain,
  eager,
  scale,
  'start-up': startUp,
  recovery,
  installations,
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
    if (!target) {
      console.log(`| ${work} | ${shown(ours)} | | | | | |`);
      continue;
    }
    const isMet = ours / theirs <= target;
    if (!isMet) process.exitCode = 1;
    console.log(
      `| ${[work, shown(ours), against, shown(theirs), (ours / theirs).toFixed(2), Number(target.toFixed(2)), isMet ? 'yes' : 'no'].join(' | ')} |`,
    );
  }
}
