// Makes the package coppice-client from dist/, in the folder given or in build/. It has `coppice` and `coppice/workflow`,
// with what those use of the smaller libraries bundled in.
import { cpSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';
import { inProject, readJson } from './project.js';

const folder = join(resolve(process.argv[2] ?? inProject('build')), 'coppice-client');
const { version, license, type, engines, sideEffects, dependencies, exports: all } = readJson('package.json');
const entries = { '.': all['.'], './workflow': all['./workflow'] };

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
const bundle = async (entry, options) => {
  const common = { absWorkingDir: inProject('.'), outbase: 'dist', outdir: join(folder, 'dist'), metafile: true };
  // A host shares Temporal's SDK, and the types need zod.
  const external = ['@temporalio/*', 'zod'];
  const format = { bundle: true, format: 'esm', platform: 'node' };
  return (await build({ ...common, ...format, entryPoints: [entry], external, ...options })).metafile;
};
// The libraries in CommonJS call `require`, which a workflow's sandbox must not be given.
const js = "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);";
const bundles = [await bundle(entries['.'], { splitting: true, banner: { js } }), await bundle(entries['./workflow'])];
writeFileSync(join(folder, 'LICENSES.txt'), licencesOf(bundles.flatMap(({ inputs }) => Object.keys(inputs))));
const isTypes = (path) => path.endsWith('.d.ts') || statSync(path).isDirectory();
cpSync(inProject('dist'), join(folder, 'dist'), { recursive: true, filter: isTypes });
for (const path of ['schema', 'LICENSE']) cpSync(inProject(path), join(folder, path), { recursive: true });

const imported = bundles
  .flatMap(({ outputs }) => Object.values(outputs).flatMap(({ imports }) => imports))
  .flatMap(({ path, external }) => (external ? path : []));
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
