import { readFileSync } from 'node:fs';
import { NativeConnection, Worker } from '@temporalio/worker';
import { Ajv } from 'ajv';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { InvalidInputError } from '../../src/client/index.js';
import { packageFile } from '../../src/support/index.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { examplesIn } from '../helpers/doc-examples.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
let coppice;
let parents;
beforeAll(async () => {
  const encryptionKey = Buffer.alloc(32, 1).toString('base64');
  coppice = await startCoppice({ worker: { providers: world.providers, encryptionKey } });
  const connection = await NativeConnection.connect({ address: coppice.address });
  const workflowsPath = packageFile('test/fixtures/parent-workflows.js');
  const worker = await Worker.create({ connection, taskQueue: 'parents', workflowsPath });
  parents = { worker, running: worker.run().finally(() => connection.close()) };
}, 120_000);
afterAll(async () => {
  parents?.worker.shutdown();
  await parents?.running;
  await coppice?.stop();
});

const start = (type, input, taskQueue = 'coppice') =>
  coppice.temporal.workflow.start(type, { taskQueue, workflowId: uniqueName(), args: [input] });
const request = async (input) => (await start('coppiceRequest', input)).result();

async function stuckRun(w) {
  await coppice.apply(w.graph('a>b b'));
  w.refuse('delete', 'a');
  const run = await coppice.start(w.graph(''));
  await run.wait();
  return { run, handle: coppice.temporal.workflow.getHandle(run.workflowId) };
}

describe.concurrent('a request in plain JSON', () => {
  it("that lacks a name is refused, and never gives another tenant's run", async ({ expect }) => {
    await stuckRun(world.of(uniqueName()));
    for (const kind of ['status', 'currentRun', 'history', 'graph', 'revisions', 'outputs', 'cancelElsewhere']) {
      for (const installation of [undefined, null, '', ['a']]) {
        const { problems } = await request({ kind, installation });
        expect(problems, kind).toMatchObject([{ message: expect.stringContaining('installation') }]);
      }
    }
    await expect(coppice.client.status(undefined)).rejects.toThrow(InvalidInputError);
    await expect(coppice.client.currentRun(undefined)).rejects.toThrow(InvalidInputError);
  });

  it('is told what is wrong with it', async ({ expect }) => {
    const messageFor = async (input) => (await request(input)).problems[0].message;
    expect(await messageFor({ kind: 'history', installation: 'a', limt: 1 })).toMatch(/limt.*limit/);
    expect(await messageFor({ kind: 'lst' })).toContain('"lst"');
    expect(await messageFor('list')).toContain('need a "kind"');
    expect(await request({ kind: 'history', installation: 'none', limit: null })).toMatchObject({
      error: 'unknown-installation',
    });
  });

  it('gets outputs sealed, unless it asks for them in clear', async ({ expect }) => {
    const w = world.of(uniqueName());
    await coppice.apply(w.graph('a', { a: { output: { url: 'https://a.test' }, exports: { url: 'url' } } }));
    const asking = { kind: 'outputs', installation: w.name };
    expect(Object.keys(await request(asking))).toEqual(['parcel']);
    expect(await request({ ...asking, inClear: true })).toEqual({ value: { outputs: { url: 'https://a.test' } } });
  });

  it('from the manual fits the published schema', ({ expect }) => {
    const validate = new Ajv({ strict: false }).compile(JSON.parse(readFileSync(packageFile('schema/request.json'))));
    const requests = examplesIn('api.md', 'json').map((text) => JSON.parse(text));
    expect(requests.filter(({ kind }) => kind).map((each) => validate(each))).toEqual([true]);
    expect(validate({ kind: 'status' })).toBe(false);
  });
});

describe.concurrent('an Update', () => {
  it('is rejected if it does not apply, and otherwise says what it did', async ({ expect }) => {
    const w = world.of(uniqueName());
    const { run, handle } = await stuckRun(w);
    const update = (name, payload) => handle.executeUpdate(name, { args: [payload] });
    const whyRejected = (name, payload) => update(name, payload).catch(({ cause }) => cause.message);
    expect(await whyRejected('resume', { items: ['misspelt'] })).toBe('resume does not apply: misspelt is not stuck');
    expect(await whyRejected('skip', { item: 'a' })).toContain('skip has no field "item"');
    expect(await whyRejected('approve', {})).toContain('not awaiting approval');
    expect(await whyRejected('resume', { spec: { id: 5 } })).toContain('the corrected spec');
    expect(await update('skip', { items: ['a'], reason: 'kept' })).toMatchObject({ reason: 'skipped 1 item' });
    expect(await run.wait()).toMatchObject({ state: 'succeeded', deleted: ['b'] });
    expect(await coppice.client.history(w.name)).toContainEqual(
      expect.objectContaining({ type: 'signal.skip', reason: 'kept', sender: coppice.temporal.options.identity }),
    );
  });

  it('approves a plan, and rolls a run back', async ({ expect }) => {
    const w = world.of(uniqueName());
    await coppice.apply(w.graph('a>b b'));
    w.refuse('delete', 'b');
    const run = await coppice.start(w.graph(''), { maxDeletions: 1 });
    const { planId } = await run.wait();
    const handle = coppice.temporal.workflow.getHandle(run.workflowId);
    expect(await handle.executeUpdate('approve', { args: [{ planId }] })).toMatchObject({ applied: true });
    expect(await run.wait()).toMatchObject({ state: 'stuck' });
    expect(await handle.executeUpdate('rollback')).toMatchObject({ applied: true });
    expect(await run.wait()).toMatchObject({ state: 'rolled-back' });
    expect(w.present()).toEqual(['a', 'b']);
  });
});

describe.concurrent('a parent workflow', () => {
  const asParent = async (installation) => (await start('runAndAsk', { installation }, 'parents')).result();

  it('gets the report of a run that succeeds or is refused', async ({ expect }) => {
    const w = world.of(uniqueName());
    expect(await asParent({ name: w.name, items: [{ name: 'a' }] })).toMatchObject({
      report: { state: 'failed', problems: [{ message: expect.stringContaining('"a"') }] },
      revisions: 'unknown-installation',
    });
    expect(await asParent(w.graph('a'))).toMatchObject({ report: { create: ['a'] }, revisions: [{ number: 1 }] });
  });

  it('gets the report of a run that it cancels', async ({ expect }) => {
    const w = world.of(uniqueName());
    await coppice.apply(w.graph('a>b b'));
    w.refuse('delete', 'b');
    const parent = await start('cancelOnSignal', { installation: w.graph('') }, 'parents');
    await expect.poll(async () => (await coppice.client.status(w.name)).state, { timeout: 30_000 }).toBe('stuck');
    await parent.signal('cancel');
    const report = await parent.result();
    expect(report).toMatchObject({ state: 'cancelled', deleted: ['a'] });
    expect(await (await coppice.client.run(report.workflowId)).wait()).toMatchObject({ state: 'cancelled' });
  });
});
