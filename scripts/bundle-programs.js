// Node.js spends most of a start on finding, reading and compiling thousands of small modules. So the programs that people
// wait for are bundled into scripts, which src/cli/launch.ts runs with V8's code cache: programs.cjs, libraries.cjs with what
// most commands do not need, and thread.cjs for the SDK's second thread. A module in them is still evaluated only when it is
// imported. The package's library entries stay as they are: they must share Temporal's SDK with their host.
import { chmodSync, copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';
import { inProject } from './project.js';
import { skipBarrels } from './skip-barrels.js';

const FOLDER = 'dist/bundle';
const SDK = 'node_modules/@temporalio/worker/lib';

const LAUNCHERS = {
  command: 'dist/cli/main.js',
  stack: `${FOLDER}/stack-main.cjs`,
  // The SDK looks for its thread by this name, beside its own code.
  thread: `${FOLDER}/workflow-worker-thread/index.js`,
};

// A library in neither list is rarely needed, and is loaded from node_modules.
const IN_PROGRAMS =
  /^(@exodus\/bytes|@temporalio\/envconfig|commander|env-paths|fastest-levenshtein|get-port|js-yaml|lru-cache|ms|p-limit|picomatch|safe-stable-stringify|which|zod)($|\/)/;
const IN_LIBRARIES = /^(@kubernetes|@temporalio|kysely|pino|undici)($|\/)/;
// What the SDK needs only to bundle workflows.
const SDK_EXTERNALS = ['@swc/core', 'memfs', 'source-map-loader', 'swc-loader', 'unionfs', 'webpack'];

/** Sends each of Coppice's own imports of a library to its place, and collects the names of those for libraries.cjs. */
const placeLibraries = (names) => ({
  name: 'place-libraries',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      if (!importer.startsWith(inProject('dist')) || IN_PROGRAMS.test(path)) return undefined;
      return IN_LIBRARIES.test(path) ? { path, namespace: 'library' } : { external: true };
    });
    onLoad({ filter: /./, namespace: 'library' }, ({ path }) => {
      names.add(path);
      return { contents: `module.exports = loadLibrary('${path}');` };
    });
    onResolve({ filter: /^\.\/import-module\.js$/ }, () => ({ path: './import-module.mjs', external: true }));
  },
});

// Only the SDK's native part stays in node_modules: the code around it would load a second copy of all the rest.
const leaveNativeCodeOut = {
  name: 'leave-native-code-out',
  setup({ onResolve }) {
    onResolve({ filter: /^\.\/releases\/.*\.node$/ }, ({ path }) => ({
      path: join('@temporalio/core-bridge', path),
      external: true,
    }));
  },
};

// Coppice uses only the Kubernetes client's reader of kubeconfigs. The generated API, 5 MB, comes along unless esbuild is
// told that loading it has no effect.
const dropUnusedKubernetesApi = {
  name: 'drop-unused-kubernetes-api',
  setup({ onResolve }) {
    onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes('@kubernetes/client-node/dist/gen/') ? { path: file, sideEffects: false } : undefined;
    });
  },
};

const COMMON = {
  absWorkingDir: inProject('.'),
  bundle: true,
  write: false,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  legalComments: 'none',
  logLevel: 'error',
};

export async function bundlePrograms() {
  const names = new Set();
  const programs = await bundle({ command: './dist/cli/main.js', stack: './dist/worker/embedded/background.js' }, [
    placeLibraries(names),
    skipBarrels,
  ]);
  const byName = Object.fromEntries([...names].sort().map((name) => [name, name]));
  const libraries = await bundle(byName, [leaveNativeCodeOut, dropUnusedKubernetesApi]);
  const thread = await bundle({ thread: `./${SDK}/workflow/workflow-worker-thread.js` }, [leaveNativeCodeOut]);
  const launchers = await Promise.all(Object.entries(LAUNCHERS).map(launcherOf));
  const importModule = readFileSync(inProject('dist/cli/operate/import-module.js'));
  rmSync(inProject('dist/cli'), { recursive: true });

  write(`${FOLDER}/programs.cjs`, programs.code);
  write(`${FOLDER}/libraries.cjs`, libraries.code);
  write(`${FOLDER}/thread.cjs`, thread.code);
  for (const { path, code } of launchers) {
    write(path, code);
    // As CommonJS, a launcher spares Node.js its loader of ES modules.
    if (path.endsWith('.js')) write(join(dirname(path), 'package.json'), '{ "type": "commonjs" }\n');
  }
  chmodSync(inProject(LAUNCHERS.command), 0o755);
  write(`${FOLDER}/import-module.mjs`, importModule);
  write(`${FOLDER}/LICENSES.txt`, licencesOf([...programs.inputs, ...libraries.inputs, ...thread.inputs]));
  // The SDK reads the first, and resolves the second, which it would need only to bundle workflows.
  const mappings = createRequire(inProject(`${SDK}/index.js`)).resolve('source-map/lib/mappings.wasm');
  copyFileSync(mappings, inProject(`${FOLDER}/mappings.wasm`));
  write(`${FOLDER}/workflow-log-interceptor.js`, '');
}

/** Returns a script that exports, for each of `modules`, a function that loads it. */
async function bundle(modules, plugins) {
  const loaders = Object.entries(modules).map(([name, path]) => `'${name}': () => require('${path}')`);
  const { metafile, outputFiles } = await build({
    ...COMMON,
    stdin: { contents: `module.exports = { ${loaders} };`, resolveDir: inProject('.') },
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 500,
    supported: { 'dynamic-import': false },
    external: SDK_EXTERNALS,
    plugins,
    banner: {
      js: "(function (module, require, __filename, __dirname, loadLibrary) { 'use strict'; const bundleUrl = require('node:url').pathToFileURL(__filename).href;",
    },
    footer: { js: '})' },
    define: { 'import.meta.url': 'bundleUrl' },
    metafile: true,
  });
  // esbuild escapes what is not ASCII, except in regular expressions.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return { code: outputFiles[0].text.replace(/[\u0080-\uffff]/g, escaped), inputs: Object.keys(metafile.inputs) };
}

async function launcherOf([program, path]) {
  const contents = `import { launch } from './dist/cli/launch.js';
    launch(require('node:path').join(__dirname, '${relative(dirname(path), FOLDER)}'), '${program}');`;
  const { outputFiles } = await build({
    ...COMMON,
    stdin: { contents, resolveDir: inProject('.') },
    banner: { js: '#!/usr/bin/env node' },
    plugins: [skipBarrels],
  });
  return { path, code: outputFiles[0].text };
}

function write(path, content) {
  mkdirSync(dirname(inProject(path)), { recursive: true });
  writeFileSync(inProject(path), content);
}
