import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { openRuns } from '../../src/store/index.js';
import { packageFile } from '../../src/support/index.js';
import { createWorker } from '../../src/worker/index.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { isolatedEnvironment } from '../helpers/embedded-stack.js';
import { temporaryFolder } from '../helpers/processes.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
let coppice;
beforeAll(async () => {
  coppice = await startCoppice({ worker: { providers: world.providers, announceAfter: '1s' } });
});
afterAll(() => coppice?.stop());

/** A task queue and a store of the test's own. */
async function site(context) {
  const [folder, taskQueue] = [temporaryFolder(context), uniqueName('queue')];
  const client = await connect({ temporal: coppice.temporal, taskQueue });
  const env = {
    ...isolatedEnvironment(folder),
    COPPICE_HOME: folder,
    TEMPORAL_ADDRESS: coppice.address,
    COPPICE_TASK_QUEUE: taskQueue,
  };
  const cli = (args, more = {}) => {
    const options = { env: { ...env, ...more }, extendEnv: false, reject: false, all: true };
    const child = execa(process.execPath, [packageFile('dist/cli/main.js'), ...args], options);
    context.onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    child.all.on('data', (text) => {
      output += text;
    });
    return { kill: (signal) => child.kill(signal), output: () => output };
  };
  async function startWorker(options) {
    const worker = await createWorker({ address: coppice.address, taskQueue, home: folder, ...options });
    const running = worker.run();
    const stop = () => {
      worker.shutdown();
      return running;
    };
    context.onTestFinished(stop);
    return stop;
  }
  const write = (name, text) => writeFileSync(join(folder, name), text, { mode: 0o700 }) ?? join(folder, name);
  const start = (installation, options) => client.start({ installation }, { attempts: 1, ...options });
  return { folder, client, cli, startWorker, write, start, has: (name) => existsSync(join(folder, name)) };
}

describe.concurrent('a worker that stalls', () => {
  test('costs no attempt, though its program is stopped and its lock is then renewed', async (context) => {
    const { folder, cli, write, start, has } = await site(context);
    const worker = cli(['worker', '--allow-commands']);
    const script = write(
      'step.sh',
      `cd ${folder}; [ -e began ] && exit
       trap 'touch told; sleep 1.5; exit 1' TERM; touch began; while sleep 0.1; do :; done`,
    );
    const run = await start({
      name: 'shop',
      items: [{ name: 'a', command: { apply: ['sh', script], delete: ['true'] } }],
    });
    await context.expect.poll(() => has('began')).toBe(true);
    worker.kill('SIGSTOP');
    await context.expect.poll(() => has('told')).toBe(true);
    worker.kill('SIGCONT');
    context.expect(await run.wait()).toMatchObject({ state: 'succeeded', failed: [] });
  });

  test('twice while it plans fails no run', async (context) => {
    const { folder, cli, write, start } = await site(context);
    const provider = write(
      'stalling.mjs',
      `import { appendFileSync } from 'node:fs';
       let plans = 0;
       function safeParse(data) {
         if (++plans <= 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 12000);
         appendFileSync('${folder}/plans', '.');
         return { success: true, data };
       }
       export default { type: 'stalling', schema: { safeParse }, apply() {}, delete() {} };`,
    );
    cli(['worker', '--provider', provider]);
    const run = await start({ name: 'shop', items: [{ name: 'a', stalling: {} }] });
    context.expect((await run.result()).state).toBe('succeeded');
    context.expect(readFileSync(join(folder, 'plans'), 'utf8').length).toBeGreaterThan(2);
  });
});

describe.concurrent('no end and no wait is silent:', () => {
  test('a run that cannot be planned is listed and logged', async (context) => {
    const { expect } = context;
    const { client, startWorker, start } = await site(context);
    let isDown = true;
    const observe = async (things) => (isDown ? Promise.reject(new Error('no route')) : things.map(() => 'absent'));
    await startWorker({ providers: world.providers.map((provider) => ({ ...provider, observe })) });
    const w = world.of(uniqueName());
    const { workflowId, reason } = await (await start(w.graph('a'), { attempts: 2 })).wait();
    expect(reason).toContain('no route');
    expect(await client.list()).toMatchObject([{ installation: w.name, state: 'failed', workflowId }]);
    expect(await client.status(w.name)).toMatchObject({ state: 'failed', reason });
    expect(await client.history(w.name)).toMatchObject([{ type: 'run.failed', reason }]);
    isDown = false;
    expect(await (await start(w.graph('a'))).wait()).toMatchObject({ state: 'succeeded', revision: 1 });
    expect(await client.list()).toMatchObject([{ state: 'succeeded' }]);
  });

  test('a stuck run that is terminated ends with nobody asking', async (context) => {
    const { folder, startWorker, start } = await site(context);
    await startWorker({ providers: world.providers });
    const w = world.of(uniqueName());
    await (await start(w.graph('a'))).wait();
    w.refuse('delete', 'a');
    const { state, workflowId } = await (await start(w.graph(''))).wait();
    const { db } = await openConfiguredStore({ home: folder });
    context.onTestFinished(() => db.destroy());
    context.expect([state, (await openRuns(db)).length]).toEqual(['stuck', 1]);
    await coppice.temporal.workflow.getHandle(workflowId).terminate();
    await context.expect.poll(() => openRuns(db)).toEqual([]);
  });

  test('a cancel says what it waits for', async ({ expect }) => {
    const w = world.of(uniqueName());
    const release = w.pause('apply', 'a');
    const run = await coppice.start(w.graph('a', { a: { type: 'slow' } }));
    await expect.poll(() => w.calls('apply', 'a')).toBe(1);
    const cancelled = run.cancel();
    const shown = { stopping: true, reason: expect.stringMatching(/^cancelling/), waiting: [{ item: 'a' }] };
    await expect.poll(() => coppice.client.status(w.name)).toMatchObject(shown);
    release();
    expect(await cancelled).toMatchObject({ state: 'cancelled' });
    expect((await cancelled).stopping).toBeUndefined();
  });

  test('a cancel does not wait for an activity that no service has begun', async ({ expect }) => {
    const activity = { taskQueue: uniqueName('nobody'), apply: 'create', delete: 'remove', params: {} };
    const run = await coppice.start({ name: uniqueName(), items: [{ name: 'a', timeout: '1h', activity }] });
    await expect.poll(async () => (await run.poll({})).waiting).toHaveLength(1);
    expect(await run.cancel()).toMatchObject({ state: 'cancelled', failed: [] });
  });

  test("a plan shows a credential plugin's device code, then a mute cluster, and a cancel ends it", async (context) => {
    const { expect } = context;
    const { folder, client, cli, write, start } = await site(context);
    const mute = createServer(() => {});
    await once(mute.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => void mute.close().closeAllConnections());
    const server = `http://127.0.0.1:${mute.address().port}`;
    const command = write(
      'login',
      `#!/bin/sh
       echo 'To sign in, enter the code WXYZ-1234' >&2
       until [ -e ${folder}/signed-in ] || [ ! -e ${folder} ]; do sleep 0.2; done
       echo '{"status": {"token": "t"}}'`,
    );
    const kubeconfig = {
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
      clusters: [{ name: 'c', cluster: { server } }],
      users: [{ name: 'c', user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command } } }],
    };
    cli(['worker'], { KUBECONFIG: write('kubeconfig', JSON.stringify(kubeconfig)) });
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const plan = cli(['plan', '--name', 'shop', '-f', write('a.json', JSON.stringify(object))]);
    await expect.poll(plan.output).toContain('of the context c: To sign in, enter the code WXYZ-1234');
    write('signed-in', '');
    await expect.poll(plan.output).toContain(`waiting for the cluster at ${server} to answer`);

    const run = await start({ name: 'shop', items: [{ name: 'a', kubernetes: { objects: [object] } }] });
    await sleep(1000);
    const timeout = { signal: AbortSignal.timeout(20_000) };
    expect(await run.cancel({}, timeout)).toMatchObject({ state: 'cancelled' });
    expect(await client.list()).toEqual([]);
  });
});

describe.concurrent('the order of runs', () => {
  test('a worker that lacks an item type leaves its runs to one that has it, while there is one', async (context) => {
    const { startWorker, start } = await site(context);
    await startWorker({});
    const stop = await startWorker({ providers: world.providers });
    const w = world.of(uniqueName());
    for (const graph of ['a>b b>c c d', 'd', 'e>f f', '']) {
      const report = await (await start(w.graph(graph, { '*': { type: 'slow' } }))).wait();
      context.expect(report).toMatchObject({ state: 'succeeded' });
    }
    await stop();
    context.expect((await (await start(w.graph('a'))).wait()).problems).not.toEqual([]);
  });

  test('a destroy that has found nothing supersedes an apply that was started before it', async (context) => {
    const [slow, quick] = [await site(context), await site(context)];
    const w = world.of(uniqueName());
    const apply = await slow.start(w.graph('a'));
    await quick.startWorker({ providers: world.providers });
    await (await quick.client.destroy(w.name, { ignoreMissing: true })).wait();
    await slow.startWorker({ providers: world.providers, home: quick.folder });
    context.expect([(await apply.result()).state, w.present()]).toEqual(['superseded', []]);
    context.expect((await (await slow.start(w.graph('a'))).wait()).state).toBe('succeeded');
  });

  test('a rollback passes over unchanged applies, and returns to what was ready though stuck', async ({ expect }) => {
    const w = world.of(uniqueName());
    const version = (value, graph = 'a') => coppice.apply(w.graph(graph, { a: { value } }), { attempts: 1 });
    const rollBack = async () => (await (await coppice.client.rollback(w.name)).wait()).rollback.to;
    for (const graph of ['a b', 'a b', 'b a']) await version(w.present().length === 0 ? 1 : 2, graph);
    expect([await rollBack(), w.valueOf('a')]).toEqual([1, 1]);

    w.refuse('delete', 'b');
    const { state, revision } = await version(3);
    w.refuse('apply', 'a');
    expect([state, (await version(4)).state]).toEqual(['stuck', 'failed']);
    w.mend('apply', 'a');
    w.mend('delete', 'b');
    expect([await rollBack(), w.valueOf('a'), w.present()]).toEqual([revision, 3, ['a']]);
  });
});
