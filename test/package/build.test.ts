import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { withEmptySourceMap } from '../../scripts/library-patches.js';
import { packageFile } from '../../src/support/index.js';

const read = (file) => readFileSync(file, 'utf8');

/** The files and packages that loading this built file loads, without those that are imported lazily. */
async function loadedWith(entry) {
  const options = { bundle: true, write: false, metafile: true, platform: 'node', format: 'esm', packages: 'external' };
  const { metafile } = await build({ ...options, entryPoints: [entry], absWorkingDir: packageFile('.') });
  const loaded = new Set([entry]);
  for (const file of loaded) {
    for (const { kind, path } of metafile.inputs[file]?.imports ?? []) if (kind !== 'dynamic-import') loaded.add(path);
  }
  return [...loaded];
}

describe('what the built package loads', () => {
  it('is little for --help', () => {
    const loaded = new Set([packageFile('dist/cli/main.js')]);
    for (const file of loaded) {
      for (const [, path] of read(file).matchAll(/(?:from|import)"(\.[^"]+)"/g)) loaded.add(join(dirname(file), path));
    }
    // zod alone has more than this.
    expect([...loaded].map(read).join('').length).toBeLessThan(150_000);
  });

  it('is neither the store nor the worker for the client', async () => {
    const loaded = await loadedWith('dist/client/index.js');
    expect(loaded).toContain('dist/client/channel.js');
    expect(
      loaded.filter((path) => /^dist\/(store|activities|worker)\/|kysely|libsql|temporalio\/worker/.test(path)),
    ).toEqual([]);
  });
});

describe("the build's patches of Temporal's SDK", () => {
  it('leave out the message types of Temporal Cloud', () => {
    const folder = packageFile('dist/chunks');
    const chunks = readdirSync(folder).map((name) => read(join(folder, name)));
    expect(chunks.some((code) => code.includes('DescribeNamespaceRequest'))).toBe(true);
    expect(chunks.some((code) => code.includes('GetServiceAccountsRequest'))).toBe(false);
  });

  it("empty the workflow bundle's source map, and fail if it has none", () => {
    const map = read(packageFile('dist/workflow-bundle.js')).split('base64,').at(-1);
    expect(JSON.parse(atob(map))).toMatchObject({ sources: [], mappings: '' });
    expect(() => withEmptySourceMap('code();', 'bundle.js')).toThrow('no longer applies');
  });
});
