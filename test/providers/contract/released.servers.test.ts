import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packageFile } from '../../../src/support/index.js';
import { bucket, buckets, Shelves, seen } from '../../fixtures/released-provider.js';
import { startCoppice } from '../../helpers/coppice.js';

test('a provider that follows the latest release compiles', async () => {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  const args = [...flags, 'test/fixtures/released-provider.ts'];
  const { stdout, exitCode } = await execa(packageFile('node_modules/.bin/tsc'), args, {
    cwd: packageFile('.'),
    reject: false,
  });
  expect([stdout, exitCode]).toEqual(['', 0]);
});

test('a provider that follows the latest release runs', async ({ onTestFinished }) => {
  const coppice = await startCoppice({ worker: { providers: [bucket, new Shelves()] } });
  onTestFinished(coppice.stop);
  const items = [
    { name: 'logs', bucket: { name: 'logs' } },
    { name: 'top', shelf: { name: 'top' } },
  ];
  expect((await coppice.apply({ name: 'shop', items })).state).toBe('succeeded');
  expect([...buckets].sort()).toEqual(['logs', 'shelf:top']);
  expect(seen).toEqual({ isLocked: true });
  expect((await coppice.destroy('shop')).state).toBe('succeeded');
  expect(buckets.size).toBe(0);
});
