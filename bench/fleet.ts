import assert from 'node:assert/strict';
import pg from 'pg';
import { startTopology } from '../test/helpers/topology.js';
import { seconds, sideBySide } from './measure.js';

const COUNT = 10_000;
const COPIED = { installations: ['name'], items: ['installation'], runs: ['id', 'workflow_id', 'installation'] };

/** Copies the one installation of the store, with its items and runs. Applying that many would take half an hour. */
async function multiply(databaseUrl) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  for (const [table, columns] of Object.entries(COPIED)) {
    const numbered = columns.map((column) => `'${column}', original.${column} || '-' || n`);
    await client.query(
      `insert into ${table} select (jsonb_populate_record(original, jsonb_build_object(${numbered}))).*
       from ${table} original, generate_series(2, ${COUNT}) n`,
    );
  }
  await client.query('analyze');
  await client.end();
}

/** On PostgreSQL and one worker. Each installation has three items, three revisions and two labels. */
export async function listFleet() {
  const topology = await startTopology();
  const { client, item, coppice } = topology;
  try {
    await topology.startWorker();
    const installation = { name: 'tenant', items: [item('a', ['b']), item('b', ['c']), item('c')] };
    for (const version of ['1', '2', '3'])
      await (await client.start({ installation }, { labels: { version, region: 'eu' }, reason: 'rollout' })).wait();
    await multiply(topology.settings.COPPICE_DATABASE_URL);
    const times = await sideBySide([
      () => seconds(async () => assert.equal((await client.list()).length, COUNT)),
      () => seconds(async () => assert.equal((await coppice(['list'])).stdout.split('\n').length, COUNT + 1)),
    ]);
    return ['with the client', 'on the command line'].map((how, index) => ({
      work: `List ${COUNT} installations ${how}`,
      ours: times[index],
      against: 'a second',
      theirs: 1,
      target: 1,
    }));
  } finally {
    await topology.stop();
  }
}
