import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/support/package-file.js';
import { hasEndedHere, removeLeftScratch } from '../../src/support/processes/life-sign.js';
import { linesOf, living, temporaryFolder } from '../helpers/processes.js';

test('a life sign proves an end, and its files are removed, only once the worker and its program are dead', {
  timeout: 60_000,
}, async (context) => {
  const file = join(temporaryFolder(context), 'pid');
  const program = { program: 'sh', args: ['-c', 'trap "" TERM; echo $$ > "$0"; exec sleep 60', file] };
  const code = `
    import { lifeSign, runProgram, withScratchFolder } from './dist/support/processes/index.js';
    const sign = lifeSign();
    const attempt = { signal: new AbortController().signal, deadline: Date.now() + 60_000, onLock() {} };
    await withScratchFolder({ key: { base64: 'a2V5' } }, (folder) => {
      console.log(JSON.stringify([sign, folder]));
      return runProgram(attempt, ${JSON.stringify(program)});
    });`;
  const worker = execa(process.execPath, ['--input-type=module', '-e', code], { cwd: packageFile('.'), reject: false });
  context.onTestFinished(() => void worker.kill('SIGKILL'));
  const [sign, scratch] = JSON.parse((await once(worker.stdout, 'data'))[0]);
  await expect.poll(() => linesOf(file), { timeout: 30_000 }).toHaveLength(1);

  expect(await hasEndedHere(sign)).toBe(false);
  worker.kill('SIGSTOP');
  expect(await hasEndedHere(sign)).toBe(false);
  await removeLeftScratch();
  expect(existsSync(join(scratch, 'key'))).toBe(true);
  const exited = once(worker, 'exit');
  worker.kill('SIGKILL');
  await exited;
  expect(await hasEndedHere(`${sign}.elsewhere`)).toBe(false);
  await removeLeftScratch();
  expect(existsSync(scratch)).toBe(false);
  expect(await hasEndedHere(sign)).toBe(true);
  expect(living(linesOf(file).map(Number))).toEqual([]);
  expect(await hasEndedHere(sign)).toBe(false);
});
