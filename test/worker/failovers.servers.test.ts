import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { sql } from 'kysely';
import pg from 'pg';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { prune } from '../../src/store/index.js';
import { freePort } from '../../src/support/index.js';
import { redisUrl, startRedisServer } from '../../src/worker/embedded/redis-server.js';
import { createWorker } from '../../src/worker/index.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { pgBouncerPath, startPgBouncer, startPostgres } from '../helpers/postgres.js';
import { temporaryFolder } from '../helpers/processes.js';
import { startReceiver } from '../helpers/receiver.js';
import { startTcpProxy } from '../helpers/tcp-proxy.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
let coppice;
let postgres;
beforeAll(async () => {
  [coppice, postgres] = await Promise.all([startCoppice(), startPostgres()]);
});
afterAll(() => Promise.all([coppice?.stop(), postgres?.stop()]));

async function startWorker({ onTestFinished }, options) {
  const taskQueue = uniqueName('queue');
  const worker = await createWorker({ address: coppice.address, taskQueue, providers: world.providers, ...options });
  const running = worker.run();
  onTestFinished(() => {
    worker.shutdown();
    return running;
  });
  const client = await connect({ temporal: coppice.temporal, taskQueue });
  return async (installation) => (await client.start({ installation }, { attempts: 1 })).wait();
}

async function open({ onTestFinished }, databaseUrl) {
  const store = await openConfiguredStore({ databaseUrl });
  onTestFinished(() => store.db.destroy());
  return store;
}

async function proxyTo({ onTestFinished }, url) {
  const proxy = await startTcpProxy(url);
  onTestFinished(proxy.stop);
  return proxy;
}

const append = (store) =>
  store.writeIn({ installation: 'shop' }, (tx) => store.append(tx, { type: 'items.recorded', installation: 'shop' }));
const sleepIn = ({ db }, seconds) => sql`select pg_sleep(${seconds})`.execute(db);

describe.concurrent('PostgreSQL', () => {
  test('one refused write makes the whole pool leave a standby', async (context) => {
    const url = await postgres.newDatabase();
    const proxy = await proxyTo(context, url);
    const store = await open(context, proxy.url);
    const standby = await startPostgres({ standbyOf: url });
    context.onTestFinished(standby.stop);
    proxy.target = Object.assign(new URL(url), { port: standby.port }).href;
    while (proxy.cutOne()) await sleep(50);
    await Promise.allSettled([1, 2, 3, 4, 5].map(() => sleepIn(store, 0.5)));

    proxy.target = url;
    await context.expect(append(store)).rejects.toThrow('read-only transaction');
    await Promise.all([1, 2, 3, 4, 5].map(() => append(store)));
    context.expect(await store.db.selectFrom('events').select('seq').execute()).toHaveLength(5);
  });

  test('at the limit of connections, queries finish on those that there are', async (context) => {
    const url = new URL(await postgres.newDatabase());
    const [role, admin] = [url.pathname.slice(1), new pg.Client(url.href)];
    await admin.connect();
    await admin.query(`create role ${role} login connection limit 2; alter database ${role} owner to ${role}`);
    await admin.end();
    url.username = role;
    const store = await open(context, url.href);
    const answers = await Promise.all([4, 4, 0, 0].map((seconds) => sleepIn(store, seconds)));
    context.expect(answers).toHaveLength(4);
  });

  test('a writer waits for another for longer than one wait for a lock may last', async (context) => {
    const url = await postgres.newDatabase();
    const [one, two] = [await open(context, url), await open(context, url)];
    let waiting;
    await one.write(async (tx) => {
      waiting = append(two);
      await sleepIn({ db: tx }, 6);
    });
    await waiting;
    context.expect(await one.db.selectFrom('events').select('seq').execute()).toHaveLength(1);
  });

  test('every table has a key, so a publication for all tables stops nothing', async (context) => {
    const url = await postgres.newDatabase();
    const admin = new pg.Client(url);
    await admin.connect();
    await admin.query('create publication everything for all tables').finally(() => admin.end());
    const store = await open(context, url);
    await append(store);
    await prune(store, Date.now());
    const { rows } = await sql`select relname from pg_class where relkind = 'r' and pg_table_is_visible(oid)
      and relnamespace != 'pg_catalog'::regnamespace
      and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)`.execute(store.db);
    context.expect(rows).toEqual([]);
  });

  test.skipIf(!pgBouncerPath && !process.env.CI)('runs and slow queries work through PgBouncer', async (context) => {
    const databaseUrl = await startPgBouncer(await postgres.newDatabase(), context);
    const [apply, store] = [await startWorker(context, { databaseUrl }), await open(context, databaseUrl)];
    const update = async (w) => {
      await apply(w.graph('a>b b>c c'));
      context.expect(await apply(w.graph('b'))).toMatchObject({ state: 'succeeded', waves: [['a'], ['c']] });
    };
    await Promise.all([sleepIn(store, 6), ...[1, 2, 3].map(() => update(world.of(uniqueName())))]);
    await prune(store, Date.now());
    await store.compact();
  });
});

test.concurrent('notifications follow Redis to its new primary', async (context) => {
  const { expect, onTestFinished } = context;
  const [old, next] = await Promise.all(
    [1, 2].map(async () => {
      const settings = { folder: temporaryFolder(context), port: await freePort(), password: 'password' };
      const server = await startRedisServer(settings);
      onTestFinished(() => server.stop());
      return redisUrl(settings);
    }),
  );
  const [proxy, receiver] = [await proxyTo(context, old), await startReceiver()];
  onTestFinished(receiver.stop);
  const notifications = { redisUrl: proxy.url, webhookUrl: receiver.webhookUrl, webhookSecret: receiver.secret };
  const apply = await startWorker(context, { databaseUrl: await postgres.newDatabase(), ...notifications });
  const [before, after] = [world.of(uniqueName()), world.of(uniqueName())];
  await apply(before.graph('a'));
  await expect.poll(() => receiver.types(before.name)).toContain('run.succeeded');

  proxy.target = next;
  const redis = new Redis(old);
  await redis.config('SET', 'masterauth', 'password');
  await redis.replicaof('127.0.0.1', new URL(next).port).finally(() => redis.disconnect());
  await apply(after.graph('a'));
  await expect.poll(() => receiver.types(after.name)).toContain('run.succeeded');
});
