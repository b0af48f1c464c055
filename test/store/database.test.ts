import { on } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { sql } from 'kysely';
import { expect, it } from 'vitest';
import { openSqlite } from '../../src/store/database.js';
import { packageFile } from '../../src/support/index.js';
import { temporaryFolder } from '../helpers/processes.js';

const OPENER = `
  import { sql } from 'kysely';
  import { openSqlite } from './dist/store/database.js';
  process.on('message', async (file) => {
    try {
      const { db } = await openSqlite(file);
      const { rows } = await sql\`select * from pragma_journal_mode, pragma_auto_vacuum\`.execute(db);
      await db.destroy();
      process.send(rows[0]);
    } catch (error) {
      process.send(error.message);
    }
  });
  process.send('loaded');`;

it('lets several processes create one SQLite file at the same moment', { timeout: 120_000 }, async (context) => {
  const folder = temporaryFolder(context);
  const options = { cwd: packageFile('.'), ipc: true, reject: false };
  const children = Array.from({ length: 4 }, () =>
    execa(process.execPath, ['--input-type=module', '-e', OPENER], options),
  );
  context.onTestFinished(() => Promise.all(children.map((child) => child.kill() && child)));
  const messages = children.map((child) => on(child, 'message'));
  const answers = () => Promise.all(messages.map(async (each) => (await each.next()).value[0]));
  await answers();

  for (let round = 0; round < 300; round++) {
    for (const child of children) child.send(join(folder, `${round}.db`));
    expect(await answers()).toEqual(children.map(() => ({ journal_mode: 'wal', auto_vacuum: 1 })));
  }
});

it('lets two workers of one process write to one SQLite file', async (context) => {
  const file = join(temporaryFolder(context), 'shared.db');
  const [first, second] = [await openSqlite(file), await openSqlite(file)];
  context.onTestFinished(() => Promise.all([first.db.destroy(), second.db.destroy()]));
  await first.write((tx) => sql`create table turns (name text)`.execute(tx));
  const slowly = (name) => (tx) => sleep(20).then(() => sql`insert into turns values (${name})`.execute(tx));
  await Promise.all([first.write(slowly('first')), second.write(slowly('second'))]);
  expect((await sql`select * from turns`.execute(first.db)).rows).toEqual([{ name: 'first' }, { name: 'second' }]);
});
