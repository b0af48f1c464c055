import { execFileSync } from 'node:child_process';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { packageFile } from '../../src/support/index.js';
import { modulesRun } from '../helpers/coverage.js';
import { temporaryFolder } from '../helpers/processes.js';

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
  it('is neither zod nor YAML for --help', (context) => {
    const folder = temporaryFolder(context);
    const env = { NODE_V8_COVERAGE: folder, COPPICE_CACHE: temporaryFolder(context) };
    execFileSync(process.execPath, [packageFile('dist/cli/main.js'), '--help'], { env });
    const modules = modulesRun(folder);
    expect(modules).toContain('dist/cli/program.js');
    expect(modules.filter((path) => /zod|yaml|temporalio/.test(path))).toEqual([]);
  });

  it('is neither the store nor the worker for the client', async () => {
    const loaded = await loadedWith('dist/client/index.js');
    expect(loaded).toContain('dist/client/channel.js');
    expect(
      loaded.filter((path) => /^dist\/(store|activities|worker)\/|kysely|libsql|temporalio\/worker/.test(path)),
    ).toEqual([]);
  });
});
