import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { readInstallation } from '../../../src/client/index.js';
import { packageFile } from '../../../src/support/package-file.js';
import { startCoppice, uniqueName } from '../../helpers/coppice.js';
import { examplesIn } from '../../helpers/doc-examples.js';
import { isolatedEnvironment } from '../../helpers/embedded-stack.js';
import { eventually } from '../../helpers/eventually.js';
import { temporaryFolder } from '../../helpers/processes.js';

const CANCEL_REQUESTED = 3;

/** What the service does, by installation. */
const behaviours = new Map();
let coppice;
let stopService;

beforeAll(async () => {
  coppice = await startCoppice();
  const connection = await NativeConnection.connect({ address: coppice.address });
  const act = (verb) => async (request) => behaviours.get(request.installation)?.(verb, request);
  const activities = { up: act('up'), down: act('down') };
  const service = await Worker.create({
    connection,
    taskQueue: 'service',
    activities,
    maxHeartbeatThrottleInterval: 100,
  });
  const running = service.run();
  stopService = async () => {
    service.shutdown();
    await running;
    await connection.close();
  };
});
afterAll(async () => {
  await stopService?.();
  await coppice?.stop();
});

function installation(behaviour, spec = {}) {
  const name = uniqueName();
  behaviours.set(name, behaviour);
  const activity = { taskQueue: 'service', apply: 'up', delete: 'down', params: { id: 7 }, ...spec };
  return { name, items: [{ name: 'a', activity }] };
}

describe.concurrent('activity items', () => {
  test('the example service tears a tenant down in order, through a legal hold', async (context) => {
    const { expect } = context;
    const folder = temporaryFolder(context);
    const env = { ...isolatedEnvironment(folder), TEMPORAL_ADDRESS: coppice.address, TENANTS_FOLDER: folder };
    const script = packageFile('examples/tenant-service/service.js');
    const service = execa(process.execPath, [script], { env, extendEnv: false, reject: false });
    context.onTestFinished(() => void service.kill('SIGKILL'));

    const args = [JSON.parse(examplesIn('api.md', 'json')[0])];
    const plain = await coppice.temporal.workflow.execute('reconcile', {
      taskQueue: 'coppice',
      workflowId: 'acme-1',
      args,
    });
    expect(plain).toMatchObject({ state: 'succeeded', create: ['database'] });
    const source = await readInstallation([packageFile('examples/tenant-service/tenant.yaml')]);
    expect((await coppice.apply(source)).state).toBe('succeeded');
    expect(JSON.parse(readFileSync(join(folder, 'acme.api'), 'utf8')).database).toBe('acme-database.internal');
    writeFileSync(join(folder, 'acme.api.legal-hold'), '');
    const run = await coppice.client.destroy('acme');
    const { stuck } = await run.wait();
    expect(stuck).toMatchObject([{ item: 'api', reason: 'api is under a legal hold' }]);
    expect(readdirSync(folder).sort()).toEqual(['acme.api', 'acme.api.legal-hold', 'acme.bucket', 'acme.database']);

    rmSync(join(folder, 'acme.api.legal-hold'));
    await run.signal('resume');
    expect((await run.wait()).state).toBe('succeeded');
    expect(readdirSync(folder)).toEqual([]);
    service.kill();
    expect((await service).stdout).toMatch(/tore down website\ntore down api\ntore down (bucket|database)/);
  });

  test('a failure is retried, and pending is asked again', async ({ expect }) => {
    const calls = [];
    const file = installation((verb, request) => {
      calls.push([verb, request]);
      if (calls.length === 1) throw new Error('not yet');
      return calls.length === 3 ? { pending: 'draining' } : undefined;
    });
    expect((await coppice.apply(file)).state).toBe('succeeded');
    expect((await coppice.destroy(file.name)).deleted).toEqual(['a']);
    const request = { installation: file.name, item: 'a', params: { id: 7 } };
    expect(calls).toEqual(['up', 'up', 'down', 'down'].map((verb) => [verb, request]));
  });

  test('an answer that says nothing of the thing is not taken for gone', async ({ expect }) => {
    const file = installation((verb) => (verb === 'down' ? false : undefined));
    await coppice.apply(file);
    expect((await coppice.destroy(file.name)).stuck[0].reason).toContain('must return nothing once the thing is gone');
  });

  test('renaming an item does not delete the thing that its params name', async ({ expect }) => {
    const file = installation(() => undefined);
    await coppice.apply(file);
    const { problems } = await coppice.apply({ ...file, items: [{ ...file.items[0], name: 'b' }] });
    expect(problems[0].message).toContain('movedFrom');
  });

  test('an id that PostgreSQL could not index is refused', async ({ expect }) => {
    const file = installation(undefined);
    const { problems } = await coppice.apply({ ...file, items: [{ ...file.items[0], id: '木'.repeat(1000) }] });
    expect(problems[0].message).toContain('over 2,000 bytes');
  });

  test('a task queue that nobody polls is named', async ({ expect }) => {
    const { failed } = await coppice.apply(installation(undefined, { taskQueue: 'nobody' }), {
      attempts: 1,
      timeout: '2s',
    });
    expect(failed[0].reason).toContain('the activity up on the task queue nobody has not answered');
  });

  test("Coppice's own activities cannot be called", async ({ expect }) => {
    const { failed } = await coppice.apply(installation(undefined, { taskQueue: 'coppice', apply: 'answer' }));
    expect(failed[0].reason).toContain("its taskQueue is Coppice's own");
  });

  test('cancelling the run waits for the activity', async ({ expect }) => {
    let release;
    const file = installation(() => new Promise((resolve) => (release = resolve)));
    const run = await coppice.start(file);
    await eventually(() => expect(release).toBeDefined());
    const cancelled = run.cancel();
    const handle = coppice.temporal.workflow.getHandle(run.workflowId);
    await eventually(async () =>
      expect((await handle.describe()).raw.pendingActivities[0].state).toBe(CANCEL_REQUESTED),
    );
    release();
    expect((await cancelled).state).toBe('cancelled');
    expect((await coppice.client.graph(file.name)).items).toMatchObject([{ name: 'a', dirty: false }]);
  });

  test('an activity that runs out of time is cancelled', async ({ expect }) => {
    let wasCancelled = false;
    const file = installation(async () => {
      const { heartbeat, cancelled } = Context.current();
      const beating = setInterval(heartbeat, 100);
      await cancelled.catch(() => clearInterval(beating));
      wasCancelled = true;
    });
    expect((await coppice.apply(file, { attempts: 1, timeout: '10s' })).failed[0].reason).toContain('has not answered');
    await eventually(() => expect(wasCancelled).toBe(true));
  });

  test('an attempt waits for the call that a dead worker has left open', async ({ expect }) => {
    const journal = [];
    let release;
    let workflowId;
    const file = installation(async (verb, { item }) => {
      journal.push(`${verb} ${item}`);
      ({ workflowId } = Context.current().info.workflowExecution);
      if (item !== 'left over') return;
      await new Promise((resolve) => (release = resolve));
      journal.push('its end');
      throw ApplicationFailure.nonRetryable('no concern of the next attempt');
    });
    await coppice.apply(file);

    const request = { installation: file.name, item: 'left over', params: null };
    const args = [{ taskQueue: 'service', activity: 'up', timeoutMs: 120_000, request }];
    await coppice.temporal.workflow.start('coppiceActivity', { workflowId, taskQueue: 'coppice', args });
    const run = await coppice.client.destroy(file.name);
    await eventually(async () => {
      expect(release).toBeDefined();
      expect((await coppice.client.graph(file.name)).items[0].dirty).toBe(true);
    });
    release();
    expect((await run.wait()).deleted).toEqual(['a']);
    expect(journal).toEqual(['up a', 'up left over', 'its end', 'down a']);
  });
});
