import assert from 'node:assert/strict';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { plan } from '../src/model/plan/planner.js';
import { startTemporalServer } from '../src/worker/embedded/temporal-server.js';
import {
  assertGoneInOrder,
  commandLine,
  layers,
  median,
  peakMebibytes,
  ROUNDS,
  range,
  seconds,
  sideBySide,
} from './measure.js';

const PROVIDER = fileURLToPath(new URL('no-op-provider.js', import.meta.url));

/** Applies and prunes, on a server and a worker of their own. Reads the worker's peak memory as Linux gives it. */
async function applyAndPrune(count, peaks) {
  const cli = commandLine({});
  const server = await startTemporalServer({ databaseFile: join(cli.folder, 'temporal.db') });
  try {
    cli.environment.TEMPORAL_ADDRESS = server.address;
    const worker = cli.start(['worker', '--provider', PROVIDER]);
    await worker.sees('ready');
    const items = layers(10, count / 10);
    const all = cli.write('all.json', {
      name: 'bench',
      items: items.map(({ name, needs }) => ({ name, dependsOn: needs, nothing: {} })),
    });
    const time = (await cli.apply(all)) + (await cli.apply(cli.write('none.json', { name: 'bench', items: [] })));
    assertGoneInOrder(items, cli.read('journal').trim().split('\n'));
    peaks.push(peakMebibytes(worker.child.pid));
    return time;
  } finally {
    await cli.close();
    await server.stop();
  }
}

export async function scale() {
  const peaks = [];
  const [ours, theirs] = await sideBySide(
    [() => applyAndPrune(100_000, peaks), () => applyAndPrune(10_000, [])],
    Math.min(3, ROUNDS),
  );
  return [
    { work: 'Apply and prune 100000 no-op items', ours, against: '10000 of them', theirs, target: 12 },
    {
      work: "The worker's peak memory meanwhile",
      ours: Math.max(...peaks),
      against: 'release 0.1',
      theirs: 609,
      target: 1,
      unit: 'MiB',
    },
  ];
}

export async function planner() {
  const SIZE = 100_000;
  const recordOf = (index, steps) => ({
    key: `thing@bench/item-${index}`,
    name: `item-${index}`,
    type: 'thing',
    spec: 'same',
    state: 'ready',
    edges: steps.map((step) => ({ to: `thing@bench/item-${index + step}` })),
  });
  async function time(steps, survives, check) {
    // Through JSON, as records come from the store.
    const recorded = JSON.parse(JSON.stringify(range(SIZE).map((index) => recordOf(index, steps))));
    const declared = range(SIZE)
      .filter(survives)
      .map((index) => recordOf(index, []));
    const times = [];
    for (const _ of range(ROUNDS)) {
      times.push(
        await seconds(() =>
          check(plan({ generation: 2, recorded, declared, oldOrders: [], isQuick: () => true }).deletions.waves),
        ),
      );
    }
    return median(times);
  }
  const wide = await time(
    [101, 1009, 10_007],
    (index) => index % 2,
    (waves) => assert.equal(waves.flat().length, SIZE / 2),
  );
  const deep = await time(
    [1],
    () => false,
    (waves) => assert.equal(waves.length, SIZE),
  );
  return [
    { work: 'Plan 100000 items with 300000 edges', ours: wide, against: '1 s', theirs: 1, target: 1 },
    { work: 'Plan a chain 100000 deep', ours: deep, against: '1 s', theirs: 1, target: 1 },
  ];
}
