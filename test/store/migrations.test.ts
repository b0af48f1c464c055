import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, it } from 'vitest';
import { openSqlite, openStore, readSteps, verifyInventory } from '../../src/store/index.js';
import { migrate, STORE_FORMAT } from '../../src/store/migrations.js';
import { Keyring, packageFile } from '../../src/support/index.js';

async function contentsOf(db) {
  const contents = {};
  for (const { name } of await db.introspection.getTables()) {
    const { rows } = await sql`select * from ${sql.table(name)} order by rowid`.execute(db);
    contents[name] = rows.map((row) => (name === 'blobs' ? { ...row, data: Buffer.from(row.data) } : row));
  }
  return contents;
}

it("brings a store of format 1 to today's format with every row that it had", async ({ onTestFinished }) => {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  copyFileSync(packageFile('test/fixtures/format-1/coppice.db'), join(folder, 'coppice.db'));
  const database = await openSqlite(join(folder, 'coppice.db'));
  const { meta, upkeep, ...before } = await contentsOf(database.db);
  expect(meta[0].format).toBe(1);

  const { db } = await openStore(database, new Keyring());
  const [{ pruned_at, moved_to }] = upkeep;
  const changed = { meta: [{ ...meta[0], format: STORE_FORMAT }], upkeep: [{ swept_at: pruned_at, moved_to }] };
  expect(await contentsOf(db)).toMatchObject({ ...before, ...changed });
  // This is how a worker of release 0.1 begins to prune, which it must not do: it knows no pieces.
  await expect(sql`select pruned_at from upkeep`.execute(db)).rejects.toThrow('no such column');
  expect(await verifyInventory(db)).toEqual([]);
  await db.destroy();
});

it('gives the steps that were skipped under format 2 their cause', async () => {
  const { db, write } = await openSqlite(':memory:');
  await write((tx) => migrate(tx, 2));
  const scope = { run: 'a', pass: 1, phase: 'delete' };
  const request = JSON.stringify({ failures: 0, outcome: 'abandoned', reason: 'it was skipped' });
  const rows = [{ reason: 'it was skipped' }, { reason: 'it is to be kept' }, { request }];
  for (const [node, row] of rows.entries()) {
    const step = { ...scope, node, outcome: 'abandoned', failures: 0, watch: 0, ...row };
    await db.insertInto('steps').values(step).execute();
  }
  await write((tx) => migrate(tx));
  const steps = [...(await readSteps(db, scope, [0, 1, 2])).values()];
  expect(steps.map((step) => (step.request ?? step).cause?.kind)).toEqual(['skipped', undefined, 'skipped']);
  await db.destroy();
});
