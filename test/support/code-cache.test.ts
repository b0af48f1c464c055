import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { CachedScript } from '../../src/support/index.js';
import { temporaryFolder } from '../helpers/processes.js';

afterEach(() => vi.unstubAllEnvs());

function cacheIn(context) {
  const folder = temporaryFolder(context);
  vi.stubEnv('COPPICE_CACHE', folder);
  const code = join(folder, 'code');
  return { folder, code, files: () => readdirSync(code).map((name) => join(code, name)) };
}

let loads = 0;

/** Runs and saves a script. Under a file name that it has seen, V8 would answer from its memory. */
function run(value = 1) {
  const cached = new CachedScript(Buffer.from(`(function () { return ${value}; })()`), `${loads++}.js`, 'test');
  const result = cached.script.runInThisContext();
  cached.save();
  return [result, cached.wasCached];
}

describe('a cached script', () => {
  it('uses the code that was saved, but not that of another source of the same length', (context) => {
    cacheIn(context);
    expect([run(1), run(1), run(2)]).toEqual([
      [1, false],
      [1, true],
      [2, false],
    ]);
  });

  it.for([
    ['is empty', (file) => writeFileSync(file, '')],
    ['is cut short', (file) => writeFileSync(file, readFileSync(file).subarray(0, 100))],
    ['has other bytes', (file) => writeFileSync(file, readFileSync(file).fill(7, 100, 140))],
    ['others can write to', (file) => chmodSync(file, 0o666)],
  ])('replaces a file that %s', ([, spoil], context) => {
    const { files } = cacheIn(context);
    run();
    spoil(files()[0]);
    expect([run(), run()]).toEqual([
      [1, false],
      [1, true],
    ]);
  });

  it('runs where nothing can be saved', (context) => {
    writeFileSync(cacheIn(context).code, '');
    expect([run(), run()]).toEqual([
      [1, false],
      [1, false],
    ]);
  });

  it('removes its oldest files, and no others', (context) => {
    const { code, files } = cacheIn(context);
    mkdirSync(code);
    writeFileSync(join(code, 'notes.txt'), '');
    for (let index = 0; index < 100; index++) writeFileSync(join(code, `old-${index}.v8-code`), '');
    run();
    expect(files()).toHaveLength(65);
    expect(files()).toContain(join(code, 'notes.txt'));
  });
});
