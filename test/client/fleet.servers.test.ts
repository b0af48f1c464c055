import { execa } from 'execa';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { z } from 'zod';
import { readOutbox } from '../../src/store/index.js';
import { packageFile } from '../../src/support/index.js';
import { findTemporal } from '../../src/worker/embedded/temporal-server.js';
import { defineProvider, PermanentError } from '../../src/worker/index.js';
import { noticeOf } from '../../src/worker/notifications/notice.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { isolatedEnvironment } from '../helpers/embedded-stack.js';
import { temporaryFolder } from '../helpers/processes.js';

const sites = new Map();
const locked = new Set();
const site = defineProvider({
  type: 'site',
  schema: z.strictObject({ host: z.string(), version: z.number() }),
  observe: async (things) =>
    things.map(({ spec: { host, version }, handle }) => {
      if (!sites.has(host)) return { state: 'absent' };
      return { state: sites.get(host) === (handle ?? version) ? 'current' : 'drifted' };
    }),
  async apply({ spec }) {
    sites.set(spec.host, spec.version);
    return { handle: spec.version, output: { url: `https://${spec.host}/v${spec.version}` } };
  },
  async delete({ spec }) {
    if (locked.has(spec.host)) throw new PermanentError('it is locked');
    sites.delete(spec.host);
    return 'gone';
  },
});
const tenant = (name, version, parts = ['web']) => ({
  name,
  items: parts.map((part) => ({ name: part, exports: { [part]: 'url' }, site: { host: `${part}.${name}`, version } })),
});

let coppice;
let client;
beforeAll(async () => {
  // Schedules need Temporal's own workflows.
  coppice = await startCoppice({ server: { dynamicConfig: {} }, worker: { providers: [site] } });
  ({ client } = coppice);
});
afterAll(() => coppice?.stop());

async function temporal(...args) {
  const flags = ['--address', coppice.address, '--output', 'json', '--disable-config-file'];
  const { stdout } = await execa(await findTemporal(), [...args, ...flags]);
  return stdout && JSON.parse(stdout);
}
const starting = (type, id, input) => [
  ...['--type', type, '--task-queue', 'coppice', '--workflow-id', id],
  ...['--input', JSON.stringify(input)],
];
const execute = async (type, input) =>
  (await temporal('workflow', 'execute', ...starting(type, uniqueName(), input))).result;
const driftEvents = async (name) => (await client.history(name)).filter(({ type }) => type === 'drift.detected');

describe.concurrent('a fleet', () => {
  it("has a tenant's whole life played through Temporal's command line", { timeout: 120_000 }, async ({ expect }) => {
    const name = 'acme';
    const run = (options, installation = { name }) => execute('reconcile', { installation, options });
    const ask = async (kind) => (await execute('coppiceRequest', { kind, installation: name })).value;
    expect(await run({ outputs: true }, tenant(name, 1, ['web', 'api']))).toMatchObject({
      outputs: { web: 'https://web.acme/v1' },
    });
    expect((await ask('outputs')).outputs.api).toBe('https://api.acme/v1');
    sites.set('web.acme', 0);
    expect(await run({ mode: 'drift' })).toMatchObject({ mode: 'drift', drifted: ['web'] });

    locked.add('api.acme');
    await temporal('workflow', 'start', ...starting('reconcile', 'acme-2', { installation: tenant(name, 2) }));
    await expect.poll(async () => (await ask('status')).stuck, { timeout: 30_000 }).toMatchObject([{ item: 'api' }]);
    locked.clear();
    const { workflowId } = await ask('currentRun');
    const resume = (item) =>
      temporal('workflow', 'update', 'execute', '-w', workflowId, '--name', 'resume', '-i', `{"items":["${item}"]}`);
    await expect(resume('apii')).rejects.toThrow('apii is not stuck');
    expect((await resume('api')).result).toMatchObject({ applied: true });
    expect((await temporal('workflow', 'result', '-w', workflowId)).result).toMatchObject({ deleted: ['api'] });

    expect(await run({ fromRevision: { action: 'rollback' } })).toMatchObject({ state: 'rolled-back' });
    expect([sites.get('web.acme'), sites.get('api.acme')]).toEqual([1, 1]);
    expect(await ask('revisions')).toMatchObject([{ number: 1 }, { number: 2 }, { restores: 1 }]);
    expect(await run({ mode: 'destroy' })).toMatchObject({ state: 'succeeded' });
    expect(sites.has('web.acme') || sites.has('api.acme')).toBe(false);
    expect(await ask('history')).toContainEqual(
      expect.objectContaining({ type: 'run.started', sender: expect.stringContaining('temporal-cli') }),
    );
  });

  it('shows labels, reason and sender in list, history, notifications and search attributes', async ({ expect }) => {
    const why = { reason: 'order 4711', sender: 'billing' };
    for (const name of ['l-a', 'l-b', 'l-c'])
      await coppice.apply(tenant(name, 1), { labels: { set: 'l', v: '1', old: 'x' } });
    const { workflowId } = await coppice.apply(tenant('l-b', 2), { labels: { v: '2', old: '' }, ...why });
    const labels = { set: 'l', v: '2' };
    expect(await client.list({ labels })).toEqual([
      expect.objectContaining({ installation: 'l-b', revision: 2, labels, ...why }),
    ]);
    const names = async (filter) =>
      (await client.list({ labels: { set: 'l' }, ...filter })).map((each) => each.installation);
    expect(await names({ limit: 2, state: 'succeeded' })).toEqual(['l-a', 'l-b']);
    expect(await names({ limit: 2, after: 'l-b' })).toEqual(['l-c']);
    expect(await names({ state: 'stuck' })).toEqual([]);
    await expect(names({ state: 'stuk' })).rejects.toThrow('state');
    expect(await client.history('l-b')).toContainEqual(
      expect.objectContaining({ type: 'run.started', details: { labels }, ...why }),
    );
    const query = "CoppiceLabels = 'v=2' AND CoppiceSender = 'billing' AND CoppiceReason = '4711'";
    await expect.poll(async () => (await coppice.temporal.workflow.count(query)).count).toBe(1);

    const store = await openConfiguredStore({ home: coppice.home, databaseUrl: '' });
    const { seq } = (await client.history('l-b')).at(-1);
    await store.write((tx) => tx.insertInto('outbox').values({ seq }).execute());
    const [event] = await readOutbox(store.db, 1).finally(() => store.db.destroy());
    const { type, data } = noticeOf(event, { storeId: '', namespace: '' });
    expect([type, data]).toMatchObject([
      'coppice.run.succeeded',
      { workflowId, labels, sender: 'billing', runReason: why.reason },
    ]);

    await coppice.destroy('l-a');
    await coppice.apply(tenant('l-a', 1));
    expect(await names()).toEqual(['l-b', 'l-c']);
  });

  it('tells of drift once, also from a Schedule, until a run repairs it', { timeout: 90_000 }, async ({ expect }) => {
    const name = 'drifting';
    const listed = async () => (await client.list({ after: 'drif', limit: 1 }))[0].drift;
    await expect(client.drift(name)).rejects.toMatchObject({ problems: [{ code: 'unknown-installation' }] });
    await coppice.apply(tenant(name, 1, ['web', 'api']));
    expect(await client.drift(name)).toMatchObject({ drifted: [], revision: 1 });
    expect(await listed()).toMatchObject({ count: 0 });

    sites.delete('api.drifting');
    const input = { installation: { name }, options: { mode: 'drift' } };
    const action = { type: 'startWorkflow', workflowType: 'reconcile', taskQueue: 'coppice', args: [input] };
    await coppice.temporal.schedule.create({ scheduleId: name, spec: {}, action, state: { triggerImmediately: true } });
    await expect.poll(listed, { timeout: 60_000 }).toMatchObject({ count: 1, items: ['api'] });
    await client.drift(name);
    expect(await driftEvents(name)).toMatchObject([{ items: ['api'] }]);
    expect(sites.has('api.drifting')).toBe(false);

    const env = { TEMPORAL_ADDRESS: coppice.address };
    const { exitCode, stdout } = await execa(packageFile('dist/cli/main.js'), ['drift', name], { env, reject: false });
    expect([exitCode, stdout.split('\n').slice(0, 2)]).toEqual([
      4,
      ['drifting has drifted from revision 1, in 1 item:', '  api'],
    ]);
    await coppice.apply(tenant(name, 1, ['web', 'api']));
    expect(await listed()).toBeUndefined();
  });

  it('is rolled out by the example, which stops on a failure', { timeout: 180_000 }, async (context) => {
    const env = { ...isolatedEnvironment(temporaryFolder(context)), TEMPORAL_ADDRESS: coppice.address };
    const script = packageFile('examples/fleet-rollout/rollout.js');
    const { stdout, stderr } = await execa(process.execPath, [script, '2', 'cedar'], {
      env,
      extendEnv: false,
      reject: false,
    });
    context.expect(JSON.parse(stdout || '""'), stderr).toEqual({
      urls: Object.fromEntries(['acme', 'birch', 'dune'].map((id) => [id, `https://${id}.example/v2`])),
      failed: { cedar: context.expect.stringContaining('it does not start') },
      notStarted: ['elm'],
    });
    context.expect(await client.list({ labels: { version: '2' }, state: 'succeeded' })).toHaveLength(3);
  });
});
