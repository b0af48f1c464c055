import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, test } from 'vitest';
import { embeddedHome, journalled } from '../helpers/embedded-stack.js';
import { commitInto, installInto, packInto } from '../helpers/package.js';
import { temporaryFolder } from '../helpers/processes.js';

describe.concurrent('the package', { timeout: 600_000 }, () => {
  test.for([
    ['a tarball', packInto],
    ['a git URL', commitInto],
  ])('works outside the checkout, installed from %s', async ([, makeSource], context) => {
    const { expect } = context;
    const project = temporaryFolder(context);
    await installInto(project, await makeSource(temporaryFolder(context)));
    const installed = join(project, 'node_modules/coppice');
    expect(readdirSync(installed)).toEqual(expect.arrayContaining(['LICENSE', 'dist', 'docs', 'schema']));

    const stack = embeddedHome(context, { bin: join(project, 'node_modules/.bin/coppice') });
    await stack.json(stack.apply([journalled('c'), journalled('b', ['c']), journalled('a', ['b'])]));
    expect(await stack.json(stack.apply([journalled('b')]))).toMatchObject({ waves: [['a'], ['c']] });
    expect(stack.journal().slice(-4)).toEqual(['a going', 'a gone', 'c going', 'c gone']);

    const typeOf = async (entry, name) => {
      const code = `console.log(typeof (await import('${entry}')).${name})`;
      return (await execa(process.execPath, ['--input-type=module', '-e', code], { cwd: project })).stdout;
    };
    expect(await typeOf('coppice/worker', 'createWorker')).toBe('function');
    // The client must not load the worker, so it has to work without it.
    await expect.poll(stack.servers).toEqual([]);
    for (const path of [
      'dist/worker',
      'dist/activities',
      'dist/store',
      'dist/providers',
      '../@temporalio/worker',
      '../@temporalio/core-bridge',
    ]) {
      rmSync(join(installed, path), { recursive: true });
    }
    expect([await typeOf('coppice', 'connect'), await typeOf('coppice/client', 'connect')]).toEqual([
      'function',
      'function',
    ]);
  });
});
