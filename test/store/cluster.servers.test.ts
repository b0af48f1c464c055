import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { ApiError } from '../../src/kube/index.js';
import { ClusterDatabase, insertRun, openStore, tidy, verifyInventory } from '../../src/store/index.js';
import { Keyring } from '../../src/support/index.js';
import { startCluster } from '../helpers/cluster.js';
import { namespace } from '../helpers/helm.js';

let cluster;
beforeAll(async () => {
  cluster = await startCluster({ controllers: [] });
  process.env.KUBECONFIG = cluster.kubeconfig;
});
afterAll(() => cluster?.stop());

async function newNamespace({ onTestFinished }) {
  const name = `state-${randomBytes(4).toString('hex')}`;
  await cluster.apply(namespace(name));
  const path = `/api/v1/namespaces/${name}/secrets`;
  const lease = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: name, name: 'coppice-state' },
  };
  async function job() {
    const database = await ClusterDatabase.open(name);
    onTestFinished(() => database.endTurn());
    return { database, store: await openStore(database, new Keyring()) };
  }
  return {
    lease,
    job,
    async writer() {
      const started = await job();
      await started.database.takeTurn();
      return started;
    },
    secrets: async () => (await cluster.request('GET', path)).body.items,
    deleteSecret: (secret) => cluster.request('DELETE', `${path}/${secret}`),
  };
}

const record = (key, spec?) => ({ key, name: key, type: 'thing', state: 'ready', edges: [], spec });
const change = (store, tx, change) => store.append(tx, { type: 'items.recorded', installation: 'shop', change });
const put = (store, key, text = key) =>
  store.write(async (tx) => change(store, tx, { put: [record(key, await store.blobs.put(tx, JSON.stringify(text)))] }));
const keysIn = async ({ db }) =>
  (await db.selectFrom('items').select('key').orderBy('key').execute()).map(({ key }) => key);
const noise = (bytes) => randomBytes(bytes).toString('base64');

/** Passes one job's requests through `handle`. All jobs of this process share a transport, which stays as it is. */
function intercept({ namespace }, handle) {
  const { transport } = namespace.connection;
  namespace.connection = { transport: { request: (request) => handle(() => transport.request(request), request) } };
}

async function contentsOf({ db }) {
  const contents = {};
  for (const { name } of await db.introspection.getTables()) {
    const { rows } = await sql`select * from ${sql.table(name)} order by 1, 2`
      .execute(db)
      .catch(() => sql`select * from ${sql.table(name)} order by 1`.execute(db));
    contents[name] = rows.map((row) =>
      name === 'blobs' ? { ...row, data: Buffer.from(row.data).toString('hex') } : row,
    );
  }
  return contents;
}

describe.concurrent('the store in a cluster', () => {
  it('gives a reader every row that was committed, and none that was rolled back', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const { store, database } = await state.writer();
    const early = await state.job();
    const failing = store.write(async (tx) => {
      await change(store, tx, { put: [record('rolled back')] });
      throw new Error('no');
    });
    const keys = ['a', 'b', 'gone', '1e5', 'it\'s "ü"\n😀'];
    await Promise.all([expect(failing).rejects.toThrow('no'), ...keys.map((key) => put(store, key))]);
    await early.database.refresh();
    await put(store, 'large', noise(2_500_000));
    await store.write((tx) => change(store, tx, { drop: ['gone'], deleting: ['b'] }));

    await early.database.refresh();
    expect(await keysIn(early.store)).toEqual(['1e5', 'a', 'b', keys[4], 'large']);
    expect(await contentsOf(early.store)).toEqual(await contentsOf(store));
    await database.compact();
    await put(store, 'later');
    await early.database.refresh();
    for (const reader of [early, await state.job()])
      expect(await contentsOf(reader.store)).toEqual(await contentsOf(store));
  });

  it('takes no write without the turn, and keeps transient rows out of the cluster', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const looker = await state.job();
    await expect(put(looker.store, 'a')).rejects.toThrow('does not have the turn');
    const part = await looker.store.writeTransient((tx) => looker.store.blobs.put(tx, '"part"'));
    expect([await state.secrets(), await cluster.get(state.lease)]).toEqual([[], undefined]);

    await put((await state.writer()).store, 'a');
    await looker.database.refresh();
    expect([await keysIn(looker.store), await looker.store.blobs.get(looker.store.db, part)]).toEqual([['a'], 'part']);
  });

  it('writes the pieces that a plan has sent into the cluster once a run needs them, and then not again', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const { store, database } = await state.job();
    const text = randomBytes(150_000).toString('base64');
    await store.writeTransient((tx) => store.blobs.put(tx, JSON.stringify({ planned: text })));
    await database.takeTurn();
    await database.compact();
    const later = randomBytes(150_000).toString('base64');
    await store.writeTransient((tx) => store.blobs.put(tx, JSON.stringify({ planned: later })));
    const write = (name) => store.write((tx) => store.blobs.put(tx, JSON.stringify({ name, text, later })));
    const hash = await write('first');
    const { store: other } = await state.job();
    expect(await other.blobs.get(other.db, hash)).toEqual({ name: 'first', text, later });

    await database.compact();
    const size = async () => JSON.stringify(await state.secrets()).length;
    const before = await size();
    await write('second');
    expect((await size()) - before).toBeLessThan(10_000);
    await database.endTurn();
  });

  it('gives the turn to jobs in the order in which they came, and tells them whom they wait for', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const first = await state.writer();
    const [order, notices, waiting] = [[], [], []];
    for (const name of ['b', 'c', 'd']) {
      const { database, store } = await state.job();
      const work = async () => {
        await database.takeTurn({ onNotice: (text) => notices.push(text) });
        order.push(await keysIn(store));
        await put(store, name);
        await database.endTurn();
      };
      waiting.push(work());
      const queued = async () => Object.keys((await cluster.get(state.lease)).metadata.annotations).length - 1;
      await expect.poll(queued).toBe(waiting.length);
    }
    await put(first.store, 'a');
    await first.database.endTurn();
    await Promise.all(waiting);
    expect(order).toEqual([['a'], ['a', 'b'], ['a', 'b', 'c']]);
    expect(notices[0]).toMatch(/^Waiting for \S+, which has had the turn in state-\w+ since 20/);
    expect(Object.keys((await cluster.get(state.lease)).metadata.annotations)).toEqual(['coppice.dev/has-state']);
  });

  it.for(['refused', 'applied'])('waits through errors, where each failed request was %s', async (fate, context) => {
    const state = await newNamespace(context);
    const first = await state.writer();
    const { database, store } = await state.job();
    let requests = 0;
    intercept(database, async (send) => {
      if (++requests % 3 !== 1) return send();
      if (fate === 'applied') await send();
      throw new ApiError(500, { message: 'etcdserver: leader changed' });
    });
    const taking = database.takeTurn();
    await context.expect.poll(() => requests).toBeGreaterThan(4);
    await put(first.store, 'a');
    await first.database.endTurn();
    await taking;
    context.expect(await keysIn(store)).toEqual(['a']);
  });

  it('gives a free turn to the first in the queue, however often the others poll', async (context) => {
    const state = await newNamespace(context);
    await (await state.writer()).database.endTurn();
    const { database } = await state.job();
    let claims = 0;
    intercept(database, async (send, { body }) => {
      if (JSON.stringify(body ?? '').includes('acquireTime') && ++claims < 5)
        await cluster.patch(state.lease, { metadata: { annotations: { 'waiting.coppice.dev/other': `9 ${claims}` } } });
      return send();
    });
    await database.takeTurn();
    context.expect(claims).toBe(1);
  });

  it('takes nothing more from a writer whose turn another job has taken', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const [old, next] = [await state.writer(), await state.job()];
    await put(old.store, 'a');
    await cluster.patch(state.lease, { spec: { holderIdentity: null } });
    await next.database.takeTurn();
    await next.database.compact();
    for (const text of ['small', noise(100_000)]) await expect(put(old.store, 'late', text)).rejects.toThrow();
    expect((await old.database.lost).message).toContain('has lost its turn');
    await expect(old.database.compact()).rejects.toThrow('has lost its turn');
    await put(next.store, 'b');
    expect(await keysIn((await state.job()).store)).toEqual(['a', 'b']);
  });

  it('refuses to open without one of its Secrets, or without all of them', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    await put((await state.writer()).store, 'a', noise(1_000_000));
    const [head, ...segments] = (await state.secrets()).map(({ metadata }) => metadata.name);
    await state.deleteSecret(segments[0]);
    await expect(state.job()).rejects.toThrow(`has lost the Secret ${segments[0]}`);
    for (const name of [head, ...segments]) await state.deleteSecret(name);
    await expect(state.job()).rejects.toThrow('has lost the Secret coppice-state.');
    await expect(ClusterDatabase.open('misspelt')).rejects.toThrow('kubectl create namespace misspelt');
  });

  it('keeps the newest 50 runs of an installation, and nothing of one that was destroyed long ago', async (context) => {
    const { expect } = context;
    const { store } = await (await newNamespace(context)).writer();
    const run = (installation, ticket, updated_at) => {
      const id = `${installation}-${ticket}`;
      return { id, workflow_id: id, installation, ticket, updated_at, state: 'failed', passes: 0, finished_waves: 0 };
    };
    await store.write(async (tx) => {
      await store.append(tx, { type: 'items.recorded', installation: 'preview', change: { state: { exists: false } } });
      await tx.updateTable('events').set({ at: 0 }).execute();
      await insertRun(tx, run('preview', 1, 0));
      for (let ticket = 1; ticket <= 60; ticket++) await insertRun(tx, run('shop', ticket, Date.now()));
    });
    await put(store, 'a');
    await tidy(store, 1000);
    const { runs, events, installations } = await contentsOf(store);
    expect(runs.map(({ id }) => id)).toEqual(Array.from({ length: 50 }, (_, index) => `shop-${index + 11}`));
    expect([events, installations]).toMatchObject([[{ installation: 'shop' }], [{ name: 'shop' }]]);
  });

  it('holds 10,000 items and 4 MB of specs, and does not grow with what is past the retention', async (context) => {
    const { expect } = context;
    const state = await newNamespace(context);
    const { store } = await state.writer();
    const records = Array.from({ length: 10_000 }, (_, index) => record(`${index}-${noise(30)}`));
    await store.write((tx) => change(store, tx, { put: records }));
    const sizes = [];
    for (let round = 0; round < 3; round++) {
      await put(store, 'definitions', noise(3_000_000));
      await put(store, 'last');
      await tidy(store, Date.now() + 1);
      sizes.push(JSON.stringify(await state.secrets()).length);
    }
    expect(sizes[2]).toBeLessThan(sizes[0] * 1.02);
    const { db } = (await state.job()).store;
    expect([(await keysIn({ db })).length, await verifyInventory(db)]).toEqual([10_002, []]);
  });
});
