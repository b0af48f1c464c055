import { sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { aliases, coverers, readRecords, readState, sharers } from '../../src/store/inventory.js';
import { Lock, Locks } from '../../src/store/locks.js';
import { migrate } from '../../src/store/migrations.js';
import { clearOutbox, readOutbox } from '../../src/store/outbox.js';
import { openPostgres } from '../../src/store/postgres/open.js';
import { verifyInventory } from '../../src/store/replay.js';
import { prune } from '../../src/store/retention.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startPostgres } from '../helpers/postgres.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const record = (key, fields = {}) => ({ key, name: key, type: 'thing', edges: [], state: 'ready', ...fields });
const range = (length, prefix) => Array.from({ length }, (_, index) => `${prefix}${index}`);
const change = (store, tx, installation, change, type = 'items.recorded') =>
  store.append(tx, { type, installation, change });
const claim = (store, installation, ...put) =>
  store.writeIn({ installation, keys: put.map(({ key }) => key) }, (tx) => change(store, tx, installation, { put }));
const claimants = (claims) => [...claims.values()].flat().map((each) => `${each.installation} ${each.record.state}`);

/** Two workers' connections to a new store, and a way to keep a transaction open once its work is done. */
async function twoWorkers({ onTestFinished }, url?) {
  const options = { databaseUrl: url ?? (await postgres.newDatabase()), encryptionKey: btoa('k'.repeat(32)) };
  const [one, two] = await Promise.all([1, 2].map(() => openConfiguredStore(options, { notifies: true })));
  const commits = [];
  onTestFinished(async () => {
    await Promise.allSettled(commits.map((commit) => commit()));
    await Promise.all([one.db.destroy(), two.db.destroy()]);
  });
  const hold = (write, work) =>
    new Promise((resolve, reject) => {
      const written = write(async (tx) => {
        await work(tx);
        await new Promise((release) => resolve(commits[commits.push(() => release() ?? written) - 1]));
      });
      written.catch(reject);
    });
  const waiting = async () => {
    const { rows } = await sql`select pid from pg_stat_activity
      where datname = current_database() and wait_event_type = 'Lock'`.execute(two.db);
    return rows.length;
  };
  return {
    one,
    two,
    hold,
    holdIn: (scope, work) => hold((held) => one.writeIn(scope, held), work),
    /** Checks that `write` waits until `commit`, and gives its result. */
    async after(commit, write) {
      await expect.poll(waiting).toBeGreaterThan(0);
      await commit();
      return write;
    },
  };
}

test('installations that share nothing write side by side, however many keys they have', async (context) => {
  const { one, two, holdIn } = await twoWorkers(context);
  const keys = range(100_000, 'large-');
  const commit = await holdIn({ installation: 'large', keys }, async (tx) => {
    await one.blobs.put(tx, '"in common"');
    await change(one, tx, 'large', { put: [record(keys[0])] });
  });
  const queued = range(20, '').map(() => claim(one, 'large', record('more')));
  for (const store of [one, two]) {
    await claim(store, 'small', ...range(2000, 'small-').map((key) => record(key)));
    await store.writeIn({ installation: 'small' }, (tx) => store.blobs.put(tx, '"in common"'));
  }
  await Promise.all([commit(), ...queued]);
  expect(await verifyInventory(one.db)).toEqual([]);
  expect((await sql`select from new_claims`.execute(one.db)).rows).toEqual([]);
});

test('of two that claim a new thing at once, the second sees the first', async (context) => {
  const { one, two, holdIn, after } = await twoWorkers(context);
  const commit = await holdIn({ installation: 'a', keys: ['x'] }, (tx) => change(one, tx, 'a', { put: [record('x')] }));
  const seen = two.writeIn({ installation: 'b', keys: ['y', 'x'] }, (tx) => sharers(tx, 'b', ['x']));
  expect(claimants(await after(commit, seen))).toEqual(['a ready']);
});

test('a join and the release of the last claim cannot miss each other', async (context) => {
  const { one, two, holdIn, after } = await twoWorkers(context);
  await claim(one, 'a', record('x'), record('y'));
  const look = (installation, key) =>
    two.writeIn({ installation, keys: [key] }, (tx) => sharers(tx, installation, [key]));

  const deleted = await holdIn({ installation: 'a', keys: ['x'] }, (tx) => change(one, tx, 'a', { deleting: ['x'] }));
  expect(claimants(await after(deleted, look('b', 'x')))).toEqual(['a deleting']);

  const joined = await holdIn({ installation: 'b', keys: ['y'] }, (tx) => change(one, tx, 'b', { put: [record('y')] }));
  expect(claimants(await after(joined, look('a', 'y')))).toEqual(['b ready']);
});

test.for([
  ['key', record('x'), (tx) => sharers(tx, 'b', ['x'])],
  ['uid', record('other', { uid: 'u' }), (tx) => aliases(tx, 'b', ['x'])],
  ['contents', record('release', { covers: ['x'] }), (tx) => coverers(tx, ['x'])],
])('of two that let go of a thing that they share by its %s, one is the last', async ([, theirs, read], context) => {
  const { one, two, holdIn, after } = await twoWorkers(context);
  await claim(one, 'a', theirs);
  await claim(two, 'b', record('x', { uid: 'u' }));
  const commit = await holdIn({ installation: 'a' }, (tx) => change(one, tx, 'a', { drop: [theirs.key] }));
  expect(claimants(await after(commit, two.writeIn({ installation: 'b', keys: ['x'] }, read)))).toEqual([]);
});

test.for([6, 35])(
  '%i installations that all change the things that they share lose no update',
  async (count, context) => {
    const { one, two } = await twoWorkers(context);
    const names = range(count, 'site');
    const join = async (installation, index) => {
      const store = index % 2 ? one : two;
      const keys = index % 3 ? ['x', 'y'] : ['y', 'x'];
      await store.writeIn({ installation, keys }, async (tx) => {
        const others = (await sharers(tx, installation, ['x'])).at('x').map((each) => each.installation);
        const put = keys.map((key) => record(key, { handle: others.length + 1 }));
        for (const name of [installation, ...others]) await change(store, tx, name, { put });
      });
    };
    await Promise.all(names.map(join));
    for (const name of names) expect((await readRecords(one.db, name, ['x'])).get('x').handle).toBe(count);
    expect(await verifyInventory(one.db)).toEqual([]);
  },
);

test('a write cannot change an installation outside its scope', async (context) => {
  const { one } = await twoWorkers(context);
  await expect(one.writeIn({ installation: 'a' }, (tx) => change(one, tx, 'b', {}))).rejects.toThrow(
    'outside its scope',
  );
});

test('a write without a scope excludes every other, but not the renewal of a lock', async (context) => {
  const { one, two, hold, holdIn, after } = await twoWorkers(context);
  const nothing = async () => {};
  await after(await holdIn({}, nothing), two.write(nothing));
  const commit = await hold(one.write, nothing);
  await two.writeFirst((tx) => tx.updateTable('attempts').set({ deadline: 0 }).execute());
  await after(commit, claim(two, 'a', record('x')));
});

test('an event that is committed after a later one is still relayed', async (context) => {
  const { one, two, holdIn } = await twoWorkers(context);
  const commit = await holdIn({ installation: 'a' }, (tx) => change(one, tx, 'a', undefined, 'run.started'));
  await two.writeIn({ installation: 'b' }, (tx) => change(two, tx, 'b', undefined, 'run.started'));
  const relayed = await readOutbox(two.db, 10);
  expect(relayed).toMatchObject([{ seq: 2, installation: 'b' }]);
  await clearOutbox(two, relayed);
  await commit();
  expect(await readOutbox(two.db, 10)).toMatchObject([{ seq: 1, installation: 'a' }]);
});

test('the sweep keeps a blob that an earlier event names, which is committed after a later one', async (context) => {
  const { one, two, holdIn, after } = await twoWorkers(context);
  const spec = await one.write((tx) => one.blobs.put(tx, '"old"'));
  await one.db.updateTable('blobs').set({ touched_at: 1 }).execute();
  const commit = await holdIn({ installation: 'a' }, (tx) => change(one, tx, 'a', { put: [record('x', { spec })] }));
  await claim(two, 'b', record('y'));
  await after(commit, prune(two, 2));
  expect(await one.blobs.get(one.db, spec)).toBe('old');
});

test('a lock that has expired still counts if its renewal commits', async (context) => {
  const { one, two, hold, after } = await twoWorkers(context);
  const locks = new Locks(two);
  locks.close();
  await two.write((tx) => locks.take(tx, new Lock(), { installation: 'a', ticket: 1 }, ['x', 'y']));
  const setDeadline = (db, deadline) => db.updateTable('attempts').set({ deadline }).execute();
  const busy = () => two.writeIn({ installation: 'b', keys: ['x', 'z'] }, (tx) => locks.busyKeys(tx, ['x', 'z']));
  await setDeadline(one.db, 1);
  const commit = await hold(one.writeFirst, (tx) => setDeadline(tx, Date.now() + 600_000));
  expect(await after(commit, busy())).toEqual(new Set(['x']));
  await setDeadline(one.db, 1);
  expect(await busy()).toEqual(new Set());
  expect(await one.db.selectFrom('attempts').select('id').execute()).toEqual([]);
});

test('numbers its events after those of a store of format 1', async (context) => {
  const url = await postgres.newDatabase();
  const { db, write } = await openPostgres(url);
  context.onTestFinished(() => db.destroy());
  await write((tx) => migrate(tx, 1));
  await sql`insert into events values (7, 1, 'old', 'run.started', '{}')`.execute(db);

  await claim((await twoWorkers(context, url)).one, 'new', record('x'));
  const events = await db.selectFrom('events').select(['seq', 'installation']).orderBy('seq').execute();
  expect(events.map(({ seq, installation }) => `${seq} ${installation}`)).toEqual(['7 old', '8 new']);
});

test('event numbers go on past 32 bits', async (context) => {
  const { one } = await twoWorkers(context);
  await sql`select setval('event_numbers', ${2 ** 31 - 1})`.execute(one.db);
  await one.write((tx) => change(one, tx, 'shop', { put: [record('a')] }, 'run.succeeded'));
  expect((await readState(one.db, 'shop')).version).toBe(2 ** 31);
  expect(await readOutbox(one.db, 10)).toMatchObject([{ seq: 2 ** 31 }]);
});
