import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { execa } from 'execa';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Keyring } from '../../src/support/keyring.js';
import { packageFile } from '../../src/support/package-file.js';
import { findProgram } from '../../src/support/programs.js';
import { eventually } from '../helpers/eventually.js';
import { installMany } from '../helpers/many-installations.js';
import { startTopology } from '../helpers/topology.js';

const VERBOSE = { COPPICE_LOG_LEVEL: 'debug' };
let topology;
let client;
let item;
let receiver;

beforeAll(async () => {
  topology = await startTopology();
  ({ client, item, receiver } = topology);
  await Promise.all([topology.startWorker(VERBOSE), topology.startWorker(VERBOSE)]);
});
afterAll(() => topology?.stop());

const start = (name, items, options) => client.start({ installation: { name, items } }, options);
const apply = async (name, items, options) => (await start(name, items, options)).wait();
const stepsOf = (name) => topology.journal().filter(({ installation }) => installation === name);
const living = () => topology.workers.filter(({ child }) => child.exitCode === null && child.signalCode === null);
const workerWith = (pid) => topology.workers.find(({ child }) => child.pid === pid);

/** A file that exists until `remove` is called. */
function marker(name) {
  const file = join(topology.folder, name);
  writeFileSync(file, '');
  return { file, remove: () => rmSync(file) };
}

async function metrics(worker = living()[0]) {
  const lines = (await (await worker.get('/metrics')).text()).split('\n').filter((line) => line.startsWith('coppice_'));
  return Object.fromEntries(lines.map((line) => line.split(' ')).map(([name, value]) => [name, Number(value)]));
}

test('docker-compose.yml is valid, and sets up what these tests run', async () => {
  const compose = await findProgram('docker-compose', { name: 'docker-compose', version: '5.5.1' });
  const args = ['-f', packageFile('docker-compose.yml'), '--env-file', '/dev/null', 'config', '--format', 'json'];
  const env = { COPPICE_ENCRYPTION_KEY: 'key', POSTGRES_PASSWORD: 'password' };
  const { services } = JSON.parse((await execa(compose, args, { env, extendEnv: false })).stdout);

  expect(Object.keys(services).sort()).toEqual(['postgres', 'redis', 'temporal', 'worker']);
  expect(Object.keys(services.worker.environment)).toEqual(expect.arrayContaining(Object.keys(topology.settings)));
  for (const { healthcheck, ports = [] } of Object.values(services)) {
    expect(healthcheck.test.length).toBeGreaterThan(1);
    expect(ports.filter(({ host_ip }) => host_ip !== '127.0.0.1')).toEqual([]);
  }
  for (const { image, volumes } of [services.postgres, services.redis, services.temporal]) {
    expect(image).toMatch(/:\d+\.\d+/);
    expect(volumes).toMatchObject([{ type: 'volume' }]);
  }
});

test('installations that are updated at once lose no step, item or notification', async () => {
  const many = await installMany(topology, 10);
  await many.update();
  await many.notified();
  expect(await many.losses()).toEqual([]);
});

test('a stuck run is in the notices, metrics and logs, and its secret is nowhere', async () => {
  const [password, output, correction] = [1, 2, 3].map(() => `planted-${randomBytes(8).toString('hex')}`);
  const refusing = marker('refusing');
  const installation = {
    name: 'vault',
    parameters: { password: '' },
    items: [
      // Long enough to be compressed.
      { ...item('db', [], { output: { url: output, padding: 'x'.repeat(2000) } }), exports: { url: 'url' } },
      {
        ...item('app', [], { password: '${{ parameters.password }} ${{ imports.url }}', failsWhile: refusing.file }),
        imports: ['url'],
      },
    ],
  };
  expect((await (await client.start({ installation }, { set: { password } })).wait()).state).toBe('succeeded');
  await expect(
    client.plan({ installation: { name: 'vault', items: [item('bad', [], { wrong: password })] } }),
  ).rejects.toThrow('wrong');
  const run = await client.destroy('vault');
  const reason = 'the login with *** *** was refused';
  expect((await run.wait()).stuck).toEqual([{ item: 'app', reason, blocks: ['db'] }]);

  await expect.poll(() => receiver.types('vault')).toContain('item.stuck');
  const { workflowId } = run;
  const { runId } = await topology.temporal.workflow.getHandle(workflowId).describe();
  const url = `http://127.0.0.1:8233/namespaces/default/workflows/${workflowId}/${runId}/user-metadata`;
  expect(receiver.events('vault').find(({ type }) => type === 'coppice.item.stuck')).toMatchObject({
    specversion: '1.0',
    data: { installation: 'vault', workflowId, item: 'app', reason, url, command: 'coppice resume vault app' },
  });
  await expect
    .poll(() => receiver.slackMessages().map(({ text }) => text))
    .toContain(
      [
        'vault: the deletion of app is stuck',
        reason,
        'Blocks: db',
        'To try again, once the cause is mended: coppice resume vault app',
        'To try again with a corrected spec: coppice resume vault app --spec FILE',
        'To leave the item in place, untracked, and go on to delete db: coppice skip vault app',
        `<${url}|Open the run>`,
      ].join('\n'),
    );
  await expect.poll(metrics).toMatchObject({ 'coppice_runs{state="stuck"}': 1, coppice_stuck_items: 1 });
  expect((await metrics()).coppice_oldest_stuck_run_seconds).toBeGreaterThan(0);

  refusing.remove();
  await run.signal('resume', { items: ['app'], spec: { password: correction } });
  expect((await run.wait()).deleted.sort()).toEqual(['app', 'db']);
  await expect.poll(() => receiver.types('vault').at(-1)).toBe('run.succeeded');
  const counted = Object.keys({ ...(await metrics(living()[0])), ...(await metrics(living()[1])) });
  expect(counted).toContain('coppice_runs_ended_total{state="succeeded"}');
  expect(counted).toContain('coppice_run_duration_seconds_count{state="succeeded"}');
  expect(await (await living()[0].get('/metrics')).text()).toMatch(/^temporal_\w+\{/m);
  expect(counted).toContain('coppice_step_duration_seconds_count{type="noted",phase="delete",outcome="failed"}');

  const logs = topology.workers.map(({ log }) => log.slice(0, log.lastIndexOf('\n'))).join('\n');
  const entries = logs.split('\n').map((line) => JSON.parse(line));
  expect(entries).toContainEqual(expect.objectContaining({ level: 'warn', msg: 'item.stuck', items: ['app'], reason }));

  const places = {
    logs,
    notifications: JSON.stringify(receiver.requests),
    history: await decodedHistories(),
    store: await decodedStore(),
    files: filesIn(topology.postgres.data, topology.folder),
  };
  for (const [place, content] of Object.entries(places)) {
    const found = [password, output, correction].filter((secret) => content.includes(secret));
    // The name shows that the search can read the place.
    expect({ place, found, readable: content.includes('vault') }).toEqual({ place, found: [], readable: true });
  }
});

test('what is retired is in the metrics, and its retirement, its reminder and its expiry are each delivered once', async () => {
  const refusing = marker('keeping');
  const kept = (name, grace, fields?) => ({ ...item(name, [], fields), grace, attempts: 1 });
  const gauges = async () => {
    const { coppice_retired_items, coppice_overdue_items } = await metrics();
    return [coppice_retired_items, coppice_overdue_items];
  };
  const notices = () =>
    receiver
      .events('archive')
      .filter(({ type }) => type.startsWith('coppice.items.'))
      .map(({ type, data }) => `${type.split('.').pop()}: ${data.reason.replace(/ from .*/, '')}`);
  await apply('archive', [kept('day', '20h'), kept('week', '7d'), kept('now', '1s', { failsWhile: refusing.file })]);
  await apply('archive', [kept('now', '1s', { failsWhile: refusing.file })]);
  await expect.poll(notices).toEqual(['retired: day, week will be deleted', 'expiring: day will be deleted']);
  expect(await gauges()).toEqual([2, 0]);

  await apply('archive', []);
  await expect.poll(() => receiver.types('archive')).toContain('item.stuck');
  expect(await gauges()).toEqual([3, 1]);
  refusing.remove();
  await (await client.currentRun('archive')).signal('resume');
  // A worker may or may not look within the one second of its period.
  await expect
    .poll(() =>
      notices()
        .filter((text) => text !== 'expiring: now will be deleted')
        .slice(2),
    )
    .toEqual(['retired: now will be deleted', 'expired: 1 retired item deleted: now']);
  expect(await gauges()).toEqual([2, 0]);
  const headlines = ['data has been retired', 'retired data expires within a day', 'retired data has been deleted'];
  await expect
    .poll(() => receiver.slackMessages().map(({ text }) => text.split('\n')[0]))
    .toEqual(expect.arrayContaining(headlines.map((headline) => `archive: ${headline}`)));
  await (await client.destroy('archive')).wait();
});

/** The bytes as text, and again with each layer of gzip or base64 in them taken off. */
function unwrapped(bytes, depth = 0) {
  const text = bytes.toString('latin1');
  const inner = (text.match(/[A-Za-z0-9+/]{24,}/g) ?? []).map((word) => Buffer.from(word, 'base64'));
  const gzipAt = bytes.indexOf('1f8b08', 0, 'hex');
  if (gzipAt === 0 || gzipAt === 1) inner.push(gunzipSync(bytes.subarray(gzipAt)));
  return depth > 3 ? text : [text, ...inner.map((layer) => unwrapped(layer, depth + 1))].join('\n');
}

test('the search for a secret finds one that is only packed', () => {
  const payload = JSON.stringify({ packed: new Keyring().pack(`planted ${'x'.repeat(2000)}`).toString('base64') });
  expect(unwrapped(Buffer.from(JSON.stringify({ data: btoa(payload) })))).toContain('planted');
});

async function decodedHistories() {
  const texts = [];
  for await (const { workflowId, runId } of topology.temporal.workflow.list()) {
    if (workflowId.startsWith('coppice-many')) continue;
    const history = await topology.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    texts.push(unwrapped(Buffer.from(JSON.stringify(history))));
  }
  expect(texts.join()).toContain('"packedSpec"');
  return texts.join();
}

async function decodedStore() {
  const database = new pg.Client(topology.settings.COPPICE_DATABASE_URL);
  await database.connect();
  const { rows: tables } = await database.query("select tablename from pg_tables where schemaname = 'public'");
  const values = [];
  for (const { tablename } of tables)
    values.push(...(await database.query(`table ${tablename}`)).rows.flatMap(Object.values));
  await database.query('checkpoint').finally(() => database.end());
  return values.map((value) => unwrapped(Buffer.isBuffer(value) ? value : Buffer.from(String(value)))).join();
}

function filesIn(...folders) {
  const entries = folders.flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }));
  return Buffer.concat(
    entries.filter((entry) => entry.isFile()).map((file) => readFileSync(join(file.parentPath, file.name))),
  );
}

test('a failed delivery keeps its id through retries, is listed, and can be sent again', async () => {
  const isAbout = ({ path, body }, type) => path === '/webhook' && body.includes('"flaky"') && body.includes(type);
  const attemptsAt = (type) => receiver.requests.filter((request) => isAbout(request, type));
  receiver.answer = (request) => {
    if (isAbout(request, 'run.succeeded')) return [410];
    if (!isAbout(request, 'run.started')) return undefined;
    return [
      [429, { 'retry-after': '2' }],
      [307, { location: '/elsewhere' }],
    ][attemptsAt('run.started').length];
  };
  await apply('flaky', [item('a')]);
  await expect.poll(() => receiver.types('flaky')).toEqual(['run.started']);
  const started = attemptsAt('run.started');
  expect(started.map(({ status }) => status)).toEqual([429, 307, 200]);
  expect(started.map(({ headers }) => headers['webhook-id'])).toEqual(Array(3).fill(receiver.events('flaky')[0].id));
  expect(started[1].at - started[0].at).toBeGreaterThanOrEqual(2000);
  expect(receiver.requests.map(({ path }) => path)).not.toContain('/elsewhere');

  await expect.poll(metrics).toMatchObject({ coppice_failed_deliveries: 1 });
  const { failed } = JSON.parse((await topology.coppice(['notifications', '--json'])).stdout);
  expect(failed).toMatchObject([
    { target: 'webhook', type: 'coppice.run.succeeded', installation: 'flaky', attempts: 1 },
  ]);
  expect(failed[0].reason).toMatch(/^127.0.0.1:\d+ answered 410$/);
  receiver.answer = () => undefined;
  expect((await topology.coppice(['notifications', 'resend', failed[0].id])).exitCode).toBe(0);
  await expect.poll(() => receiver.events('flaky').at(-1).id).toBe(failed[0].id);
  await expect.poll(metrics).toMatchObject({ coppice_failed_deliveries: 0 });
});

test('a run completes in order though a worker is killed, PostgreSQL restarts and Redis is down throughout', async () => {
  const slow = marker('slow');
  const firstWave = ['a1', 'a2', 'a3'];
  await apply('storm', [
    ...firstWave.map((name) => item(name, ['b'], name === 'a1' ? {} : { slowWhile: slow.file }, 'slow')),
    item('b', ['c']),
    item('c', ['d']),
    item('d'),
  ]);
  await expect.poll(() => receiver.types('storm')).toEqual(['run.started', 'run.succeeded']);

  await topology.stopRedis();
  const run = await start('storm', [item('b')], { allowMassDeletion: true });
  const said = () => stepsOf('storm').map(({ verb, name }) => `${verb} ${name}`);
  await expect.poll(said).toEqual(expect.arrayContaining(['gone a1', 'going a2', 'going a3']));
  const victim = workerWith(stepsOf('storm').findLast(({ name }) => name === 'a2').pid);
  victim.child.kill('SIGKILL');
  await victim.child;
  const [survivor] = living();

  await topology.postgres.crash();
  const unready = await survivor.get('/readyz');
  expect([unready.status, await unready.json()]).toMatchObject([503, { worker: true, store: false }]);
  expect((await survivor.get('/healthz')).status).toBe(200);
  await topology.postgres.start();
  expect(said()).not.toContain('going c');
  slow.remove();

  expect(await run.wait()).toMatchObject({ state: 'succeeded', waves: [firstWave, ['c'], ['d']] });
  const order = said();
  for (const name of firstWave) expect(order.lastIndexOf(`gone ${name}`)).toBeGreaterThan(0);
  expect(order.findLastIndex((step) => / a\d$/.test(step))).toBeLessThan(order.indexOf('going c'));
  expect(order.lastIndexOf('gone c')).toBeLessThan(order.indexOf('going d'));
  expect(stepsOf('storm').findLast(({ name }) => name === 'a2').pid).toBe(survivor.child.pid);
  await expect.poll(async () => (await survivor.get('/readyz')).status).toBe(200);
  await expect.poll(metrics).toMatchObject({ coppice_outbox_events: 5 });
  expect((await metrics()).coppice_outbox_lag_seconds).toBeGreaterThan(1);
  expect(receiver.types('storm')).toHaveLength(2);

  await topology.startRedis();
  const waves = Array(3).fill('wave.finished');
  await expect.poll(() => receiver.types('storm').slice(2)).toEqual(['run.started', ...waves, 'run.succeeded']);
  await expect.poll(metrics).toMatchObject({ coppice_outbox_events: 0 });
  expect((await topology.coppice(['store', 'verify'])).exitCode).toBe(0);
});

test('on SIGTERM a worker finishes the step in flight and exits, also without Redis', async () => {
  const slow = marker('draining');
  await apply('drain', [item('a', ['b'], { slowWhile: slow.file }, 'slow'), item('b')]);
  await topology.stopRedis();
  const run = await client.destroy('drain');
  const worker = await eventually(() => workerWith(stepsOf('drain').find(({ verb }) => verb === 'going').pid));
  worker.child.kill('SIGTERM');
  await expect.poll(async () => (await worker.get('/readyz')).json()).toMatchObject({ worker: false });
  slow.remove();
  expect((await worker.child).exitCode).toBe(0);

  await Promise.all([topology.startRedis(), topology.startWorker()]);
  expect((await run.wait()).state).toBe('succeeded');
  const deletions = stepsOf('drain')
    .slice(2)
    .map(({ verb, name }) => `${verb} ${name}`);
  expect(deletions).toEqual(['going a', 'gone a', 'going b', 'gone b']);
  await expect.poll(() => receiver.types('drain').filter((type) => type === 'run.succeeded')).toHaveLength(2);
});
