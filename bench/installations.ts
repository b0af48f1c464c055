import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import pg from 'pg';
import { installMany } from '../test/helpers/many-installations.js';
import { processes } from '../test/helpers/processes.js';
import { startTcpProxy } from '../test/helpers/tcp-proxy.js';
import { startTopology } from '../test/helpers/topology.js';
import { range, seconds } from './measure.js';

const UPDATES_A_SECOND = 6;
const GAIN = 2.5;
const PROGRAMS = { Temporal: /start-dev/, PostgreSQL: /postgres/, Redis: /redis-server/, workers: / worker / };

/** The CPU seconds so far of each of the PROGRAMS that this process has started, and of this process. */
function cpuSeconds() {
  const all = processes();
  const ofTree = ({ pid }) => {
    let stat = '';
    try {
      stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    } catch {
      // It has ended, and counts for its parent.
    }
    const ticks = stat.split(') ')[1]?.split(' ').slice(11, 15) ?? [];
    return sum(ticks.map(Number)) / 100 + sum(all.filter(({ parent }) => parent === pid).map(ofTree));
  };
  const own = all.filter(({ parent }) => parent === process.pid);
  const { user, system } = process.cpuUsage();
  return [
    ...Object.entries(PROGRAMS).map(([name, pattern]) => [
      name,
      sum(own.filter(({ command }) => pattern.test(command)).map(ofTree)),
    ]),
    ['the clients and the receiver', (user + system) / 1e6],
  ];
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Times the update. The CPU time is counted until the last notification has arrived. */
async function measure(many) {
  const before = cpuSeconds();
  const time = await seconds(many.update);
  const lag = await seconds(many.notified);
  const cpu = cpuSeconds().map(([name, used], index) => [name, used - before[index][1]]);
  const busy = sum(cpu.map(([, used]) => used)) / (time + lag) / availableParallelism();
  return { time, lag, cpu, busy, losses: await many.losses() };
}

async function withTopology(work) {
  const topology = await startTopology();
  return work(topology).finally(topology.stop);
}

/** The rows of the store, and their bytes with those of their indexes. */
async function sizeOfStore({ settings }) {
  const client = new pg.Client(settings.COPPICE_DATABASE_URL);
  await client.connect();
  const size = { rows: 0, bytes: 0 };
  for (const { relname } of (await client.query('select relname from pg_stat_user_tables')).rows) {
    const { rows } = await client.query(
      `select count(*), pg_total_relation_size('${relname}') as bytes from ${relname}`,
    );
    size.rows += Number(rows[0].count);
    size.bytes += Number(rows[0].bytes);
  }
  await client.end();
  return size;
}

/** On PostgreSQL, Redis and two workers. */
export const installations = () =>
  withTopology(async (topology) => {
    const count = 200;
    await Promise.all([topology.startWorker(), topology.startWorker()]);
    const many = await installMany(topology, count);
    const before = await sizeOfStore(topology);
    const { time, lag, cpu, losses } = await measure(many);
    const after = await sizeOfStore(topology);
    assert.deepEqual(losses, []);
    const target = { against: `${UPDATES_A_SECOND} a second`, theirs: count / UPDATES_A_SECOND, target: 1 };
    return [
      { work: `Update ${count} installations at once`, ours: time, ...target },
      { work: 'From then until the last notification has arrived', ours: lag },
      ...cpu.map(([name, used]) => ({ work: `CPU for one update: ${name}`, ours: (used * 1000) / count, unit: 'ms' })),
      { work: 'One update adds to the store', ours: (after.rows - before.rows) / count, unit: 'rows' },
      { work: 'The same, with indexes', ours: (after.bytes - before.bytes) / count / 1000, unit: 'kB' },
    ];
  });

export const thousandInstallations = () =>
  withTopology(async (topology) => {
    const count = 1000;
    await Promise.all([topology.startWorker(), topology.startWorker()]);
    const { time, losses } = await measure(await installMany(topology, count));
    if (losses.length > 0) console.error(losses[0]);
    const intact = { against: 'Those that lost nothing', theirs: count - losses.length, target: 1 };
    return [
      { work: 'Installations updated at once', ours: count, unit: 'runs', ...intact },
      { work: 'The time for them', ours: time },
    ];
  });

/** One worker against four, with a delay on each round trip to PostgreSQL. The longer delay keeps the cores idle. */
export const scaleOut = () =>
  withTopology(async (topology) => {
    const cases = [
      { delayMs: 5, count: 50 },
      { delayMs: 40, count: 40 },
    ];
    const proxy = await startTcpProxy(topology.settings.COPPICE_DATABASE_URL);
    async function withMoreWorkers(workers) {
      await Promise.all(range(workers).map(() => topology.startWorker({ COPPICE_DATABASE_URL: proxy.url })));
      const results = [];
      for (const { delayMs, count } of cases) {
        const many = await installMany(topology, count);
        Object.assign(proxy, { delayMs, requests: 0 });
        const result = await measure(many);
        assert.deepEqual(result.losses, []);
        results.push({ ...result, queries: proxy.requests / count });
        proxy.delayMs = 0;
      }
      return results;
    }
    try {
      const [ofOne, ofFour] = [await withMoreWorkers(1), await withMoreWorkers(3)];
      const rows = cases.flatMap(({ delayMs, count }, index) => {
        const [one, four] = [ofOne[index], ofFour[index]];
        // If one worker keeps the cores this busy, they cannot do GAIN times its work.
        const target = one.busy > 1 / GAIN ? undefined : 1 / GAIN;
        const work = `Update ${count} installations on four workers, with ${delayMs} ms to the database`;
        const against = 'One worker';
        return [
          { work, ours: four.time, against, theirs: one.time, target },
          { work: 'The use of the cores meanwhile', ours: four.busy * 100, against, theirs: one.busy * 100, unit: '%' },
        ];
      });
      return [...rows, { work: 'One update makes', ours: ofOne[0].queries, unit: 'queries' }];
    } finally {
      proxy.stop();
    }
  });
