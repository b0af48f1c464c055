import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { InvalidInputError, UnknownInstallationError } from '../../src/client/index.js';
import { findTemporal } from '../../src/worker/embedded/temporal-server.js';
import { PermanentError } from '../../src/worker/index.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
const fresh = () => world.of(uniqueName());
let coppice;
beforeAll(async () => {
  coppice = await startCoppice({ worker: { providers: world.providers } });
});
afterAll(() => coppice?.stop());

describe.concurrent('order', () => {
  it('shows a long, wide wave as done before the next one has ended', async ({ expect }) => {
    const w = fresh();
    const users = Array.from({ length: 1000 }, (_, index) => w.item(`user${index}`, { dependsOn: ['base'] }));
    await coppice.apply({ name: w.name, items: [...users, w.item('base')] });
    w.on('delete', 'user0', () => sleep(5000));
    const release = w.pause('delete', 'base');
    const run = await coppice.client.destroy(w.name);
    await expect
      .poll(async () => (await coppice.client.status(w.name)).progress)
      .toMatchObject({ done: 1000, wave: 2 });
    expect(w.present()).toEqual(['base']);
    release();
    expect((await run.wait()).deleted).toHaveLength(1001);
  });

  it.for(['thing', 'slow'])('a -> b -> c to {b}: c is untouched until a is gone (%s)', async (type, { expect }) => {
    const w = fresh();
    const fields = { '*': { type } };
    const first = await coppice.apply(w.graph('a>b b>c c', fields));
    expect(first).toMatchObject({ state: 'succeeded', isNew: true, create: ['a', 'b', 'c'] });
    expect(w.takeJournal()).toEqual(['apply c', 'apply b', 'apply a']);

    let polls = 0;
    w.on('delete', 'a', () => (++polls < 4 ? { pending: 'a finalizer' } : undefined));
    const report = await coppice.apply(w.graph('b', fields));
    expect(report).toMatchObject({ state: 'succeeded', waves: [['a'], ['c']], deleted: ['a', 'c'], update: [] });
    expect(report.waits).toEqual([{ item: 'c', for: 'a', through: ['b'] }]);
    expect(w.takeJournal().slice(-3)).toEqual(['gone a', 'delete c', 'gone c']);
    expect(await coppice.inventory(w.name)).toEqual(['b']);
  });

  it('deletes nothing when an apply fails, and prunes what a failed run made', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('old'));
    w.refuse('apply', 'bad');
    const failed = await coppice.apply(w.graph('good bad after>bad'));
    expect(failed).toMatchObject({ state: 'failed', deleted: [], failed: [{ item: 'bad', reason: 'denied' }] });
    expect(w.present()).toEqual(['good', 'old']);
    expect(await coppice.inventory(w.name)).toEqual(['bad', 'good', 'old']);

    expect((await coppice.apply(w.graph(''))).deleted.sort()).toEqual(['bad', 'good', 'old']);
    expect(w.present()).toEqual([]);
  });

  it('keeps the old order through a cancelled run after the survivor has lost its edge', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('a>b b>c c'));
    w.refuse('delete', 'a');
    const run = await coppice.start(w.graph('b'));
    expect((await run.wait()).stuck).toEqual([{ item: 'a', reason: 'denied', blocks: ['c'] }]);
    expect((await run.cancel()).state).toBe('cancelled');

    expect((await coppice.plan(w.graph('b'))).waves).toEqual([['a'], ['c']]);
    w.mend('delete', 'a');
    expect((await coppice.apply(w.graph('b'))).deleted).toEqual(['a', 'c']);
  });

  it('lets the newer of two generations win, and says so', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('a>b b'));
    w.refuse('apply', 'a');
    await coppice.apply(w.graph('a b>a', { a: { value: 2 } }));
    const plan = await coppice.plan(w.graph(''));
    expect(plan.waves).toEqual([['b'], ['a']]);
    expect(plan.notes).toEqual([expect.stringContaining('the newer order, b before a, wins')]);
  });

  it('waits for the whole wave by default, and only for prerequisites when eager', async ({ expect }) => {
    for (const schedule of ['waves', 'eager']) {
      const w = fresh();
      await coppice.apply(w.graph('long a>b b', { '*': { type: 'slow' } }));
      const release = w.pause('delete', 'long');
      const run = await coppice.client.destroy(w.name, { schedule });
      const expected = schedule === 'eager' ? ['a', 'b'] : ['a'];
      await expect.poll(async () => (await coppice.client.status(w.name)).deleted).toEqual(expected);
      release();
      expect((await run.wait()).state).toBe('succeeded');
      const journal = w.takeJournal();
      expect(journal.indexOf('delete b') < journal.indexOf('gone long')).toBe(schedule === 'eager');
    }
  });

  it.for(['thing', 'slow'])('never has more steps at work than the concurrency (%s)', async (type, { expect }) => {
    const w = fresh();
    const names = Array.from({ length: 50 }, (_, index) => `n${index}`);
    let [working, most] = [0, 0];
    for (const name of names) {
      w.on('apply', name, async () => {
        most = Math.max(most, ++working);
        await new Promise((resolve) => setTimeout(resolve, 5));
        working--;
      });
    }
    await coppice.apply(w.graph(names.join(' '), { '*': { type } }), { concurrency: 3 });
    expect(w.present()).toHaveLength(50);
    expect(most).toBe(3);
  });

  it.for([
    ['thing', 64],
    ['slow', 32],
  ])('by default has as many steps at work as their kind allows (%s)', async ([type, limit], { expect }) => {
    const w = fresh();
    const names = Array.from({ length: 100 }, (_, index) => `n${index}`);
    const releases = names.map((name) => w.pause('apply', name));
    const applied = coppice.apply(w.graph(names.join(' '), { '*': { type } }));
    const begun = () => names.filter((name) => w.calls('apply', name) > 0).length;
    await expect.poll(begun).toBeGreaterThanOrEqual(limit);
    expect(begun()).toBe(limit);
    for (const release of releases) release();
    expect((await applied).state).toBe('succeeded');
  });

  it('polls many pending deletions in their batch, and still waits for the one that lasts', async ({ expect }) => {
    const w = fresh();
    const names = Array.from({ length: 200 }, (_, index) => `n${index}`);
    await coppice.apply(w.graph(`${names.join('>base ')}>base base`));
    for (const name of names) {
      const polls = name === 'n7' ? 4 : 1;
      w.on('delete', name, () => (w.calls('delete', name) <= polls ? { pending: 'it is going' } : undefined));
    }
    const { state, deleted, workflowId } = await (await coppice.client.destroy(w.name)).wait();
    expect([state, deleted.length, w.present()]).toEqual(['succeeded', 201, []]);
    expect(w.takeJournal().slice(-3)).toEqual(['gone n7', 'delete base', 'gone base']);
    const { events } = await coppice.temporal.workflow.getHandle(workflowId).fetchHistory();
    expect(events.filter((event) => event.activityTaskScheduledEventAttributes).length).toBeLessThan(10);
  });

  it('gives the wave after a wait a later time for what it reads of its target', async ({ expect }) => {
    const w = fresh();
    const names = Array.from({ length: 50 }, (_, index) => `n${index}`);
    await coppice.apply(w.graph(`${names.join('>base ')}>base base`));
    let [lastPoll, since] = [];
    for (const name of names) {
      w.on('delete', name, () => {
        lastPoll = Date.now();
        return w.calls('delete', name) === 1 ? { pending: 'it is going' } : undefined;
      });
    }
    w.on('delete', 'base', (step) => {
      since = step.since;
    });
    await (await coppice.client.destroy(w.name)).wait();
    expect(since).toBeGreaterThanOrEqual(lastPoll);
  });

  it('keeps what a pending apply has answered, if its next poll in the batch fails', async ({ expect }) => {
    const w = fresh();
    const names = Array.from({ length: 50 }, (_, index) => `n${index}`);
    for (const name of names) {
      w.on('apply', name, () => {
        if (w.calls('apply', name) === 1) return { pending: 'it is starting', handle: { made: name } };
        throw new PermanentError('it has crashed');
      });
    }
    expect((await coppice.apply(w.graph(names.join(' ')))).failed).toHaveLength(50);
    const handles = [];
    for (const name of names) w.on('delete', name, ({ handle }) => void handles.push(handle?.made));
    await (await coppice.client.destroy(w.name)).wait();
    expect(handles.sort()).toEqual(names.sort());
  });
});

describe.concurrent('what stays', () => {
  it('holds what a survivor still depends on, until a run in which nothing does', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('a>b b>c c'));
    expect(await coppice.apply(w.graph('a>b'))).toMatchObject({
      state: 'succeeded',
      deleted: [],
      held: [
        { item: 'b', reason: 'a still depends on it' },
        { item: 'c', reason: 'b is held and depends on it' },
      ],
    });
    expect((await coppice.apply(w.graph('a'))).deleted).toEqual(['b', 'c']);
  });

  it('keeps protection after its declaration is gone, until a person forgets the item', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('db>disk disk app', { db: { onOrphan: 'protect' } }));
    const report = await coppice.destroy(w.name);
    expect(report).toMatchObject({ state: 'incomplete', deleted: ['app'] });
    expect(report.held.map(({ item }) => item)).toEqual(['db', 'disk']);

    expect(await coppice.client.forget(w.name, ['db'], { reason: 'handed over', sender: 'ops' })).toEqual(['db']);
    expect((await coppice.client.history(w.name)).at(-1)).toMatchObject({ type: 'items.forgotten', sender: 'ops' });
    expect((await coppice.destroy(w.name)).state).toBe('succeeded');
    expect(w.present()).toEqual(['db']);
    await expect(coppice.client.graph(w.name)).rejects.toThrow(UnknownInstallationError);
  });

  it('abandons in order, and holds what a thing that turns out to be held needs', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('a>b b>c c full>base base', { b: { onOrphan: 'abandon' } }));
    w.on('delete', 'full', () => ({ held: 'it is in use' }));
    const report = await coppice.apply(w.graph(''), { allowMassDeletion: true });
    expect(report).toMatchObject({ state: 'succeeded', deleted: ['a', 'c'], abandoned: ['b'] });
    expect(report.held).toEqual([
      { item: 'full', reason: 'it is in use' },
      { item: 'base', reason: 'full is held and depends on it' },
    ]);
    expect(w.present()).toEqual(['b', 'base', 'full']);
    expect(await coppice.inventory(w.name)).toEqual(['base', 'full']);
  });

  it('carries a record over for movedFrom, and for a new id at the same path', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('app>db db'));
    w.takeJournal();
    const renamed = { ...w.item('db'), name: 'store', movedFrom: 'db' };
    const app = w.item('app', { dependsOn: ['store'] });
    const report = await coppice.apply({ name: w.name, items: [app, renamed] });
    expect(report).toMatchObject({ moved: [{ item: 'store', from: 'db' }], create: [], waves: [] });
    await coppice.apply({ name: w.name, items: [app, { ...renamed, id: w.name }] });
    expect(w.takeJournal()).toEqual([]);
    expect((await coppice.destroy(w.name)).waves).toEqual([['app'], ['store']]);
  });

  it('applies again only what has changed, is dirty, or imports a changed value', async ({ expect }) => {
    const w = fresh();
    const declared = (url, other) =>
      w.graph('db app other', {
        db: { output: { url }, value: other, exports: { dbUrl: 'url' } },
        app: { imports: ['dbUrl'], value: '${{ imports.dbUrl }}' },
      });
    await coppice.apply(declared('one', 1));
    w.takeJournal();
    await coppice.apply(declared('one', 2));
    expect(w.takeJournal()).toEqual(['apply db']);
    expect((await coppice.apply(declared('two', 2))).update).toEqual(['db', 'app']);
    expect(w.valueOf('app')).toBe('two');
  });
});

describe.concurrent('input', () => {
  it('reports every problem at once, a cycle as its path, and changes nothing', async ({ expect }) => {
    const w = fresh();
    const installation = w.graph('a>b b>c c>a d>nowhere e', { e: { onOrphn: 'protect' } });
    const report = await coppice.apply(installation);
    expect(report.state).toBe('failed');
    expect(report.problems.map(({ message }) => message)).toEqual([
      expect.stringContaining('unknown key "onOrphn"'),
      expect.stringContaining('"nowhere", which is neither declared nor in the inventory'),
      expect.stringContaining('a -> b -> c -> a'),
    ]);
    await expect(coppice.plan(installation)).rejects.toThrow(InvalidInputError);
    expect(w.takeJournal()).toEqual([]);
    await expect(coppice.client.status(w.name)).rejects.toThrow(UnknownInstallationError);
  });

  it.for([[undefined], ['text'], [{ installation: {} }], [{ installation: { name: 'x', items: [] }, option: {} }]])(
    'fails the workflow for the input %j',
    async ([input], { expect }) => {
      const options = { workflowId: uniqueName(), taskQueue: 'coppice', args: input === undefined ? [] : [input] };
      const error = await coppice.temporal.workflow.execute('reconcile', options).catch((failure) => failure);
      expect(error.cause.details[0]).toMatchObject({ state: 'failed', problems: [expect.anything()] });
    },
  );

  it.for([null, { mode: null, maxDeletions: null }])('takes the options %j as unset', async (options, { expect }) => {
    const start = {
      workflowId: uniqueName(),
      taskQueue: 'coppice',
      args: [{ installation: fresh().graph('a'), options }],
    };
    expect(await coppice.temporal.workflow.execute('reconcile', start)).toMatchObject({ create: ['a'] });
  });

  it('runs an update from `temporal workflow execute` with plain JSON', async ({ expect }) => {
    const w = fresh();
    const execute = async (installation) => {
      const flags = ['--address', coppice.address, '--type', 'reconcile', '--task-queue', 'coppice', '-o', 'json'];
      const input = ['--input', JSON.stringify({ installation })];
      return JSON.parse((await execa(await findTemporal(), ['workflow', 'execute', ...flags, ...input])).stdout).result;
    };
    await execute(w.graph('a>b b>c c'));
    expect(await execute(w.graph('b'))).toMatchObject({ state: 'succeeded', waves: [['a'], ['c']] });
    expect(w.present()).toEqual(['b']);
  });

  it('takes input and gives results that fit no payload', async ({ expect }) => {
    const w = fresh();
    const items = Array.from({ length: 6000 }, (_, index) =>
      w.item(`${'long-name-'.repeat(10)}${index}`, { value: randomBytes(400).toString('base64') }),
    );
    expect((await coppice.apply({ name: w.name, items })).create).toHaveLength(6000);
    const run = await coppice.client.destroy(w.name);
    expect((await run.wait()).deleted).toHaveLength(6000);
    expect((await coppice.temporal.workflow.getHandle(run.workflowId).result()).counts.deleted).toBe(6000);
    expect(w.present()).toEqual([]);
  });
});
