import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { StageWrites } from '../../../src/activities/steps/stage-writes.js';
import { openSqlite } from '../../../src/store/database.js';
import { temporaryFolder } from '../../helpers/processes.js';

async function setUp(context) {
  const database = await openSqlite(join(temporaryFolder(context), 'store.db'));
  context.onTestFinished(() => database.db.destroy());
  await sql`create table notes (text)`.execute(database.db);
  const [scopes, closed] = [[], []];
  const writeIn = (scope, work) => {
    scopes.push(scope.keys);
    return database.writeIn(scope, work);
  };
  const write = (text, fault?) => ({
    keys: [text],
    async work(tx) {
      await sql`insert into notes values (${text})`.execute(tx);
      if (fault) throw new Error(fault);
    },
    close: async () => void closed.push(text),
  });
  const stored = async () => (await sql`select text from notes`.execute(database.db)).rows.map(({ text }) => text);
  return { writes: new StageWrites({ writeIn }, 'shop'), write, stored, scopes, closed };
}

test('the end of a stage and the beginning of the next share a commit, and the last end has its own', async (context) => {
  const { writes, write, stored, scopes, closed } = await setUp(context);
  writes.putOff(write('end 1'));
  await writes.begin(write('begin 2'));
  writes.putOff(write('end 2'));
  await writes.flush();
  await writes.flush();
  expect(await stored()).toEqual(['end 1', 'begin 2', 'end 2']);
  expect(scopes).toEqual([['end 1', 'begin 2'], ['end 2']]);
  expect(closed).toEqual(['end 1', 'end 2']);
});

test('an end is recorded even if the next stage cannot begin', async (context) => {
  const { writes, write, stored, closed } = await setUp(context);
  writes.putOff(write('end 1'));
  await expect(writes.begin(write('begin 2', 'for another worker'))).rejects.toThrow('for another worker');
  expect([await stored(), closed]).toEqual([['end 1'], ['end 1']]);
});

test('the next stage does not begin if the end cannot be recorded', async (context) => {
  const { writes, write, stored, closed } = await setUp(context);
  writes.putOff(write('end 1', 'the lock is lost'));
  await expect(writes.begin(write('begin 2'))).rejects.toThrow('the lock is lost');
  expect([await stored(), closed]).toEqual([[], ['end 1']]);
});
