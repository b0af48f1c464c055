import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { z } from 'zod';
import { NoRunError, UnknownInstallationError } from '../../src/client/index.js';
import { defineProvider, PermanentError } from '../../src/worker/index.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { storedTexts } from '../helpers/disk.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
/** An item of this type makes planning take as many milliseconds as its spec says. */
const delay = defineProvider({
  type: 'delay',
  schema: z.number(),
  observe: (things) => Promise.all(things.map(({ spec }) => sleep(spec, { state: 'absent' }))),
  apply: async () => {},
  delete: async () => 'gone',
});
let coppice;
let client;
beforeAll(async () => {
  coppice = await startCoppice({ worker: { providers: [...world.providers, delay] } });
  ({ client } = coppice);
});
afterAll(() => coppice?.stop());

describe.concurrent('a destroy', () => {
  it.for([0, 2500])('that follows the first apply at once waits for it, while that plans for %i ms', async (ms, t) => {
    const w = world.of(uniqueName());
    const apply = await coppice.start({ name: w.name, items: [w.item('a'), { name: 'slow', delay: ms }] });
    t.expect(await coppice.destroy(w.name)).toMatchObject({ state: 'succeeded', revision: 2 });
    t.expect(await apply.wait()).toMatchObject({ state: 'succeeded' });
    t.expect(w.takeJournal()).toEqual(['apply a', 'delete a', 'gone a']);
  });

  it('never removes what an apply makes that was started after it', async ({ expect }) => {
    const w = world.of(uniqueName());
    const destroy = await client.destroy(w.name, { ignoreMissing: true });
    await sleep(20);
    expect(await coppice.apply(w.graph('a'))).toMatchObject({ state: 'succeeded' });
    await destroy.wait();
    expect(w.present()).toEqual(['a']);
  });

  it('of an unknown installation is refused, unless that is to be ignored', async ({ expect }) => {
    const name = uniqueName();
    expect((await coppice.destroy(name)).problems).toMatchObject([{ code: 'unknown-installation' }]);
    expect(await coppice.destroy(name, { ignoreMissing: true })).toMatchObject({ state: 'succeeded', problems: [] });
    await expect(client.status(name)).rejects.toThrow(UnknownInstallationError);
  });
});

describe.concurrent('a service', () => {
  it('gets a conflict for a request id with another body, and the same run for the same', async ({ expect }) => {
    const w = world.of(uniqueName());
    const { workflowId } = await coppice.apply(w.graph('a'), { requestId: 'order-1' });
    const conflict = { problems: [{ code: 'request-conflict' }] };
    await expect(coppice.start(w.graph('a b'), { requestId: 'order-1' })).rejects.toMatchObject(conflict);
    await expect(coppice.start(w.graph('a'), { requestId: 'order-1', adopt: true })).rejects.toMatchObject(conflict);
    expect(await coppice.apply(w.graph('a'), { requestId: 'order-1', adopt: false })).toMatchObject({ workflowId });
    expect(w.takeJournal()).toEqual(['apply a']);
  });

  it('attaches to a run again by its workflow id', async ({ expect }) => {
    const w = world.of(uniqueName());
    const release = w.pause('apply', 'a');
    const { workflowId } = await coppice.start(w.graph('a'));
    const again = await client.run(workflowId);
    release();
    expect([again.installation, (await again.wait()).state]).toEqual([w.name, 'succeeded']);
    await expect(client.run('no-such-run')).rejects.toThrow(NoRunError);
  });

  it("reads what the top-level items export, a sub-installation's included", async ({ expect }) => {
    const w = world.of(uniqueName());
    const db = w.item('db', { output: { host: 'h', password: 'p' }, exports: { host: 'host', password: 'password' } });
    const items = [
      w.item('web', { output: { url: 'https://acme.example' }, exports: { url: 'url', absent: 'nothing' } }),
      { name: 'data', installation: { items: [db] }, exports: { dbHost: 'host' } },
    ];
    await coppice.apply({ name: w.name, items });
    expect(await client.outputs(w.name)).toEqual({ url: 'https://acme.example', dbHost: 'h' });
    await coppice.apply({ name: w.name, items: items.slice(1) });
    expect(await client.outputs(w.name)).toEqual({ dbHost: 'h' });
  });
});

describe.concurrent('a secret', () => {
  const scope = { secrets: ['ROTATED', 'LATE'] };
  const uses = (w, secret) => w.graph('a b', { a: { value: `password=\${{ secrets.${secret} }}` } });

  it('is read by the worker, applies its item again when it changes, and is not stored', async ({ expect }) => {
    const w = world.of(uniqueName());
    process.env.COPPICE_SECRET_ROTATED = 'first-s3cret';
    await coppice.apply(uses(w, 'ROTATED'), { scope });
    expect(w.valueOf('a')).toBe('password=first-s3cret');
    expect(await coppice.apply(uses(w, 'ROTATED'))).toMatchObject({ update: [], unchanged: 2 });

    process.env.COPPICE_SECRET_ROTATED = 'second-s3cret';
    w.takeJournal();
    expect(await coppice.apply(uses(w, 'ROTATED'))).toMatchObject({ update: ['a'] });
    expect([w.valueOf('a'), w.takeJournal()]).toEqual(['password=second-s3cret', ['apply a']]);

    w.on('delete', 'a', ({ spec }) => Promise.reject(new PermanentError(`cannot log in with ${spec.value}`)));
    expect((await coppice.destroy(w.name)).stuck).toMatchObject([{ reason: 'cannot log in with password=***' }]);
    const store = await openConfiguredStore({ home: coppice.home, databaseUrl: '' });
    const all = [await storedTexts(store), await store.db.selectFrom('events').selectAll().execute()];
    await store.db.destroy();
    expect(JSON.stringify(all)).toContain('secrets.ROTATED');
    expect(JSON.stringify(all)).not.toContain('s3cret');
  });

  it('that is missing refuses an apply before anything changes, and never reaches a deletion', async ({ expect }) => {
    const w = world.of(uniqueName());
    const { problems } = await coppice.apply(uses(w, 'LATE'), { scope });
    expect(problems).toMatchObject([
      { code: 'missing-secret', message: expect.stringMatching(/"a".*COPPICE_SECRET_LATE/) },
    ]);
    expect(w.takeJournal()).toEqual([]);

    process.env.COPPICE_SECRET_LATE = 'here';
    await coppice.apply(uses(w, 'LATE'), { scope });
    delete process.env.COPPICE_SECRET_LATE;
    const { stuck } = await coppice.destroy(w.name);
    expect(stuck).toMatchObject([{ item: 'a', reason: expect.stringContaining('COPPICE_SECRET_LATE') }]);
    expect(w.calls('delete', 'a')).toBe(0);
  });
});
