// Makes the package coppice-client from dist/, in the folder given or in build/. It has `coppice` and `coppice/workflow`,
// and depends only on the libraries that those use.
import { cpSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { inProject, readJson } from './project.js';

const folder = join(resolve(process.argv[2] ?? inProject('build')), 'coppice-client');
const { version, license, type, engines, sideEffects, dependencies, exports: all } = readJson('package.json');
const entries = { '.': all['.'], './workflow': all['./workflow'] };

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
const { metafile } = await build({
  absWorkingDir: inProject('.'),
  entryPoints: Object.values(entries),
  outbase: 'dist',
  outdir: join(folder, 'dist'),
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  metafile: true,
});
const isTypes = (path) => path.endsWith('.d.ts') || statSync(path).isDirectory();
cpSync(inProject('dist'), join(folder, 'dist'), { recursive: true, filter: isTypes });
for (const path of ['schema', 'LICENSE']) cpSync(inProject(path), join(folder, path), { recursive: true });

const imported = Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
const libraries = imported.filter((path) => !isBuiltin(path)).map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
const pinned = (names) => Object.fromEntries(names.toSorted().map((name) => [name, dependencies[name]]));
// Whoever runs workflows has this library already, and must have only one copy of it.
const PEER = '@temporalio/workflow';
const manifest = {
  name: 'coppice-client',
  version,
  description: "Starts and follows Coppice's runs, without its worker and its command line",
  ...{ license, type, engines, sideEffects },
  exports: { ...entries, './schema/*': all['./schema/*'] },
  dependencies: pinned(libraries.filter((name) => name !== PEER)),
  peerDependencies: { [PEER]: `^${dependencies[PEER]}` },
  peerDependenciesMeta: { [PEER]: { optional: true } },
};
writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
