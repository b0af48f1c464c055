import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { rebuildInventory } from '../../src/store/projection.js';
import { packageFile } from '../../src/support/package-file.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { startCoppice } from '../helpers/coppice.js';
import { inventoryTables } from '../helpers/inventory-tables.js';
import { replay } from '../helpers/replay.js';
import { createWorld } from '../helpers/world.js';

const FOLDER = packageFile('test/fixtures/format-1');
const read = (file) => readFileSync(join(FOLDER, file), 'utf8');

const historiesIn = (folder, files) =>
  Object.fromEntries(files.map((file) => [file, JSON.parse(readFileSync(join(folder, file), 'utf8'))]));
const noErrors = (files) => Object.fromEntries(files.map((file) => [file, undefined]));

describe('the histories of format 1', () => {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith('.json'));

  it('replay: runs that succeed, fail, queue, continue as new, or get a signal, a cancel or a newer run', async () => {
    const wanted = [
      ...['clean-1', 'eager-1', 'wide-1', 'failed-1', 'refused-1', 'compensated-1'],
      ...['resumed-1', 'skipped-1', 'rollback-1', 'cancelled-1', 'cancelled-stuck-1', 'superseded-1', 'superseding-1'],
      ...['queued-1', 'queued-cancelled-1', 'queued-superseded-1'],
      // Each of these starts from the state that the released code carried when it continued as new.
      ...['continued-2', 'continued-waiting-2', 'continued-waiting-3', 'continued-rollback-2', 'continued-rollback-3'],
    ];
    expect(files).toEqual(expect.arrayContaining(wanted.map((name) => `${name}.json`)));
    expect(await replay(historiesIn(FOLDER, files))).toStrictEqual(noErrors(files));
  });

  it('would not replay on code that took other steps', async () => {
    const { altered } = await replay({
      altered: JSON.parse(read('clean-1.json').replace('"runSteps"', '"readGraph"')),
    });
    expect(altered?.name).toBe('DeterminismViolationError');
  });
});

it.for([2, 3])('replays the histories of format %i', async (format) => {
  const folder = packageFile(`test/fixtures/format-${format}`);
  const files = readdirSync(folder).filter((file) => file.endsWith('.json'));
  expect(files).toEqual(expect.arrayContaining(['clean-1.json', 'resumed-1.json', 'continued-2.json']));
  expect(await replay(historiesIn(folder, files))).toStrictEqual(noErrors(files));
});

describe.for([1, 2, 3])('the store of format %i', (format) => {
  const home = mkdtempSync(join(tmpdir(), 'coppice-test-'));
  const stored = { home, databaseUrl: '' };
  const world = createWorld();
  let coppice;
  beforeAll(async () => {
    copyFileSync(packageFile(`test/fixtures/format-${format}/coppice.db`), join(home, 'coppice.db'));
    // Retention would take more of the fixture away with every day of its age.
    coppice = await startCoppice({ worker: { ...stored, retention: 'off', providers: world.providers } });
  });
  afterAll(async () => {
    await coppice?.stop();
    rmSync(home, { recursive: true });
  });

  it('is whole: every blob opens, and the log gives the inventory', async ({ onTestFinished }) => {
    const store = await openConfiguredStore(stored);
    onTestFinished(() => store.db.destroy());
    const before = await inventoryTables(store.db);
    const rows = await store.db.selectFrom('blobs').select(['hash', 'pieces']).execute();
    const blobs = rows.filter(({ hash }) => !rows.some(({ pieces }) => pieces?.includes(hash)));
    const hashes = [...blobs.map(({ hash }) => hash), ...before.items.map(({ record }) => JSON.parse(record).spec)];
    expect((await store.blobs.getAll(store.db, hashes)).size).toBe(blobs.length);
    await store.write(rebuildInventory);
    expect(await inventoryTables(store.db)).toEqual(before);

    const sizes = (await coppice.client.list()).map(({ installation, items }) => [installation, items]);
    expect(Object.fromEntries(sizes)).toEqual({ clean: 4, continued: 1, resumed: 1, rollback: 3, stuck: 3 });
    expect(await coppice.client.history('resumed')).toContainEqual(
      expect.objectContaining({ type: 'signal.resume', items: ['a'], sender: 'on-call' }),
    );
  });

  it('has installations that an update leaves alone where they are unchanged, and prunes in order', async () => {
    const w = world.of('clean');
    const report = await coppice.apply(w.graph('b e>b g>e'));
    expect(report).toMatchObject({ state: 'succeeded', isNew: false, create: ['g'], update: [], unchanged: 2 });
    expect(w.takeJournal()).toEqual(['apply g', 'delete d', 'gone d', 'delete f', 'gone f']);
    expect(await coppice.inventory('clean')).toEqual(['b', 'e', 'g']);
  });

  it('has a stuck run whose old order outlives it, though Temporal has forgotten the run', async () => {
    const w = world.of('stuck');
    expect(await coppice.apply(w.graph('b'))).toMatchObject({ state: 'succeeded', waves: [['a'], ['c']] });
    expect(w.takeJournal()).toEqual(['delete a', 'gone a', 'delete c', 'gone c']);
  });
});
