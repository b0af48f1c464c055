import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { sql } from 'kysely';
import Sqlite from 'libsql';
import { expect, it } from 'vitest';
import { Blobs } from '../../src/store/blobs.js';
import { Changes } from '../../src/store/cluster/changes.js';
import { Replica } from '../../src/store/cluster/replica.js';
import { verifyInventory } from '../../src/store/index.js';
import { STORE_FORMAT } from '../../src/store/migrations.js';
import { Keyring, packageFile } from '../../src/support/index.js';
import { temporaryFolder } from '../helpers/processes.js';

const load = (replica, unread) => replica.exclusively((tx) => replica.load(tx, { format: STORE_FORMAT, ...unread }));
const rowsOf = (replica) =>
  replica
    .allRows()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).put.map(JSON.stringify).sort());

const key = fc.constantFrom('a', 'b', '1', '1.0', "'");
const statement = fc.oneof(
  fc.tuple(key, fc.uint8Array(), fc.integer({ min: 0 })).map(
    ([hash, bytes, time]) => sql`insert into blobs (hash, touched_at, data)
        values (${hash}, ${1.8e12 + time}, ${Buffer.from(bytes)}) on conflict (hash) do update set data = excluded.data`,
  ),
  key.map((hash) => sql`delete from blobs where hash = ${hash}`),
  fc.tuple(key, key).map(([a, b]) => sql`insert into covers values (${a}, 'shop', ${b}) on conflict do nothing`),
  fc.tuple(key, key).map(([from, to]) => sql`update or ignore covers set key = ${to} where key = ${from}`),
  fc.constant(sql`delete from covers`),
  fc.option(fc.string({ unit: 'grapheme' })).map((text) => sql`update upkeep set moved_to = ${text}`),
);

it('gives a second replica the rows of every committed transaction, and of no other', async () => {
  const transactions = fc.array(fc.tuple(fc.array(statement), fc.boolean()));
  const property = fc.asyncProperty(transactions, async (list) => {
    const [writer, reader] = await Promise.all([Replica.create(), Replica.create()]);
    await load(reader, { isWhole: true, changes: writer.allRows() });
    for (const [statements, commits] of list) {
      const work = async () => {
        for (const each of statements) await each.execute(writer.db);
        if (!commits) throw new RangeError('rolled back');
      };
      await writer.atomically(work).catch((error) => expect(error).toBeInstanceOf(RangeError));
      await load(reader, { isWhole: false, changes: writer.takeChanges() });
    }
    expect(rowsOf(reader)).toEqual(rowsOf(writer));
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

it('migrates a journal of an older format, and refuses one of a newer', async (context) => {
  const file = join(temporaryFolder(context), 'coppice.db');
  copyFileSync(packageFile('test/fixtures/format-1/coppice.db'), file);
  const changes = new Changes(new Sqlite(file)).all();
  const replica = await Replica.create();
  await load(replica, { format: 1, isWhole: true, changes });
  expect(await replica.db.selectFrom('meta').select('format').execute()).toEqual([{ format: STORE_FORMAT }]);
  expect(await replica.db.selectFrom('items').selectAll().execute()).toHaveLength(12);
  expect(await verifyInventory(replica.db)).toEqual([]);
  await expect(load(replica, { format: STORE_FORMAT + 1, isWhole: true, changes })).rejects.toThrow('Upgrade Coppice');
});

it.for([2, 3])('reads the recorded journal of format %i', async (format) => {
  const changes = gunzipSync(readFileSync(packageFile(`test/fixtures/format-${format}/journal.gz`))).toString();
  const replica = await Replica.create();
  await load(replica, { format, isWhole: true, changes });
  const items = await replica.db.selectFrom('items').select('record').execute();
  const specs = items.map(({ record }) => JSON.parse(record).spec);
  expect((await new Blobs(new Keyring()).getAll(replica.db, specs)).size).toBe(12);
  expect(await verifyInventory(replica.db)).toEqual([]);
});
