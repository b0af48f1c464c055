import { randomBytes } from 'node:crypto';
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { connect } from '../../src/client/index.js';
import { prune } from '../../src/store/index.js';
import { cutIntoPieces, Keyring, packJson, toParcel } from '../../src/support/index.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { read } from '../helpers/files.js';
import { createWorld } from '../helpers/world.js';

const encryptionKey = randomBytes(32).toString('base64');
const world = createWorld();
const noise = (length) => randomBytes(length * 0.75).toString('base64');
const installationOf = (w, values) => ({ name: w.name, items: values.map((value, at) => w.item(`i${at}`, { value })) });
const noises = (count, length) => Array.from({ length: count }, () => noise(length));

let coppice;
let store;
beforeAll(async () => {
  coppice = await startCoppice({ worker: { providers: world.providers, encryptionKey, retention: 'off' } });
  store = await openConfiguredStore({ home: coppice.home, databaseUrl: '', encryptionKey });
});
afterAll(async () => {
  await store?.db.destroy();
  await coppice?.stop();
});

/** A client that notes the input of each workflow that it starts. `beforeRun` is awaited before it starts a run. */
async function watchedClient({ beforeRun, ...options } = {}) {
  const sent = [];
  async function startWithDetails(input, next) {
    if (input.workflowType === 'reconcile') await beforeRun?.();
    sent.push(JSON.stringify(input.options.args));
    return next(input);
  }
  const interceptors = { workflow: [{ startWithDetails }] };
  const temporal = new Client({ connection: coppice.temporal.connection, interceptors });
  const client = await connect({ temporal, encryptionKey, ...options });
  const apply = async (installation) => (await client.start({ installation })).wait();
  return { client, apply, takeSent: () => sent.splice(0) };
}

async function storedBytes() {
  const rows = await store.db.selectFrom('blobs').selectAll().execute();
  return rows.reduce((sum, { data, pieces }) => sum + data.byteLength + (pieces?.length ?? 0), 0);
}

function hashesIn(value) {
  const pieces = new Map();
  cutIntoPieces(JSON.stringify([value]), pieces);
  return [...pieces.keys()];
}

const change = (edit) => store.write((tx) => edit(tx).execute());
const age = () => change((tx) => tx.updateTable('blobs').set({ touched_at: 1 }));

// The tests measure and prune one store, so they take turns.
describe.sequential('a large input', () => {
  it('is stored once, and then sent and stored only where it changes', async () => {
    const w = world.of(uniqueName());
    const { client, apply, takeSent } = await watchedClient();
    const values = noises(400, 5000);
    async function costOf(work) {
      const before = await storedBytes();
      const report = await work();
      return { report, sent: takeSent().join().length, stored: (await storedBytes()) - before };
    }

    const planned = await costOf(() => client.plan({ installation: installationOf(w, values) }));
    const first = await costOf(() => apply(installationOf(w, values)));
    expect(first.report.create).toHaveLength(400);
    expect(first.sent).toBeLessThan(10_000);
    // The input has 2 MB, which compress to 1.5.
    expect(planned.stored + first.stored).toBeLessThan(1_800_000);
    await apply(installationOf(w, values));
    takeSent();

    const again = await costOf(() => apply(installationOf(w, values)));
    expect(again.report).toMatchObject({ state: 'succeeded', unchanged: 400 });
    expect([again.sent < 10_000, again.stored < 10_000]).toEqual([true, true]);

    const changed = await costOf(() => apply(installationOf(w, values.with(200, noise(5000)))));
    expect(changed.report).toMatchObject({ update: ['i200'], unchanged: 399 });
    expect(changed.sent).toBeLessThan(60_000);
    expect(changed.stored).toBeLessThan(60_000);

    await age();
    await prune(store, 0);
    expect(await (await client.rollback(w.name)).wait()).toMatchObject({ update: ['i200'] });
    expect(w.valueOf('i200')).toBe(values[200]);
  });

  it('shows no hash to Temporal, and leaves no upload there', async () => {
    const { apply, takeSent } = await watchedClient();
    const value = noise(100_000);
    await apply(installationOf(world.of(uniqueName()), [value]));
    const sent = takeSent();
    expect(sent).toHaveLength(3);
    for (const text of [value.slice(0, 40), ...hashesIn(value)]) expect(sent.join()).not.toContain(text);
    const uploads = async () =>
      (await coppice.temporal.workflow.count("WorkflowId STARTS_WITH 'coppice-putPieces'")).count;
    await expect.poll(uploads, { timeout: 20_000 }).toBe(0);
  });

  it('keeps the pieces that the store said it had, although nothing else needs them', async () => {
    const w = world.of(uniqueName());
    const installation = installationOf(w, noises(20, 10_000));
    await coppice.plan(installation);
    await age();
    const { apply, takeSent } = await watchedClient({ beforeRun: () => prune(store, 0) });
    expect(await apply(installation)).toMatchObject({ state: 'succeeded' });
    expect(takeSent()).toHaveLength(2);
  });

  it.for([
    ['lost', (tx) => tx.deleteFrom('blobs')],
    ['damaged', (tx) => tx.updateTable('blobs').set({ data: Buffer.from('\0"other"') })],
  ])('is refused if a piece is %s before the run starts, and the next run sends it again', async ([, spoil]) => {
    const w = world.of(uniqueName());
    const values = noises(20, 10_000);
    const beforeRun = () => change((tx) => spoil(tx).where('hash', 'in', hashesIn(values[7])));
    const refused = await (await watchedClient({ beforeRun })).apply(installationOf(w, values));
    expect(refused.problems).toMatchObject([{ message: expect.stringMatching(/lost a part .* send it again/) }]);
    expect(w.takeJournal()).toEqual([]);
    expect(await coppice.apply(installationOf(w, values))).toMatchObject({ state: 'succeeded' });
    expect(w.valueOf('i7')).toBe(values[7]);
  });

  it('has its problems named by file and line', async () => {
    const item = (name, more = '') =>
      `  - { name: ${name}, thing: { id: ${name}, value: "${noise(100_000)}"${more} } }`;
    const { source } = await read({ 'big.yaml': ['name: big', 'items:', item('a'), item('b', ', odd: 1')].join('\n') });
    await expect(coppice.plan(source)).rejects.toThrow(/big\.yaml:4: .*odd/);
  });

  it('is taken in a parcel of several parts', async () => {
    const w = world.of(uniqueName());
    const [keyring, values] = [new Keyring(encryptionKey), noises(2, 1_000_000)];
    const execute = (type, input) =>
      coppice.temporal.workflow.execute(type, { workflowId: uniqueName(), taskQueue: 'coppice', args: [input] });
    const packed = packJson(keyring, { installation: installationOf(w, values), options: {} });
    const parcel = await toParcel(
      packed,
      async (part) => (await execute('coppiceRequest', { kind: 'putPart', part })).value,
    );
    expect(parcel.parts).toHaveLength(2);
    expect(await execute('reconcile', { installation: { name: w.name }, parcel })).toMatchObject({
      state: 'succeeded',
    });
    expect(w.valueOf('i1')).toBe(values[1]);
  });

  it('that fits one payload is started while no worker runs', async () => {
    const { client, takeSent } = await watchedClient({ taskQueue: uniqueName() });
    await client.start({ installation: installationOf(world.of(uniqueName()), noises(2, 100_000)) });
    expect(takeSent().at(-1).length).toBeGreaterThan(200_000);
  });
});

it('a small input is sent with the start of its run, and nothing else is', async () => {
  const { apply, takeSent } = await watchedClient();
  const w = world.of(uniqueName());
  expect(await apply(installationOf(w, noises(10, 3000)))).toMatchObject({ state: 'succeeded' });
  expect(takeSent()).toHaveLength(1);
});
