// Node.js spends most of a start on finding, reading and compiling thousands of small modules. So the programs that people
// wait for are bundled into one script, which src/cli/launch.ts runs with V8's code cache. A module in it is still
// evaluated only when it is imported. The library entries stay as they are: they must share Temporal's SDK with their host.
import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { onlyKubeconfig, slimMessageTypes } from './library-patches.js';
import { inProject } from './project.js';
import { skipBarrels } from './skip-barrels.js';

const FOLDER = 'dist/bundle';
const BUNDLE = `${FOLDER}/programs.cjs`;
const SDK = 'node_modules/@temporalio/worker/lib';

const PROGRAMS = {
  command: { module: 'dist/cli/main.js', launcher: 'dist/cli/main.js' },
  stack: { module: 'dist/worker/embedded/main.js', launcher: `${FOLDER}/stack-main.cjs` },
  // The SDK looks for its thread by this name, beside its own code.
  workflowThread: {
    module: `${SDK}/workflow/workflow-worker-thread.js`,
    launcher: `${FOLDER}/workflow-worker-thread/index.js`,
  },
};

// The libraries of a usual run. The others are loaded from node_modules, when they are needed.
const BUNDLED_LIBRARIES =
  /^(@(exodus|kubernetes|temporalio)\/|(commander|env-paths|fastest-levenshtein|get-port|js-yaml|kysely|lru-cache|ms|p-limit|picomatch|pino|safe-stable-stringify|undici|which|zod)($|\/))/;
// What the SDK needs only to bundle workflows.
const SDK_EXTERNALS = ['@swc/core', 'webpack', 'swc-loader', 'source-map-loader'];

const leaveOthersOut = {
  name: 'leave-others-out',
  setup({ onResolve }) {
    onResolve({ filter: /^[^./]/ }, ({ path, importer }) =>
      importer.startsWith(inProject('dist')) && !BUNDLED_LIBRARIES.test(path) ? { external: true } : undefined,
    );
    // Only the SDK's native part: the code around it would load a second copy of all the rest.
    onResolve({ filter: /^\.\/releases\/.*\.node$/ }, ({ path }) => ({
      path: join('@temporalio/core-bridge', path),
      external: true,
    }));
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
  const { code, inputs } = await bundleAll();
  const launchers = await Promise.all(Object.keys(PROGRAMS).map(launcherOf));
  const importModule = readFileSync(inProject('dist/cli/import-module.js'));
  rmSync(inProject('dist/cli'), { recursive: true });

  write(BUNDLE, code);
  for (const [index, { launcher }] of Object.values(PROGRAMS).entries()) {
    write(launcher, launchers[index]);
    // As CommonJS, a launcher spares Node.js its loader of ES modules.
    if (launcher.endsWith('.js')) write(join(dirname(launcher), 'package.json'), '{ "type": "commonjs" }\n');
  }
  chmodSync(inProject(PROGRAMS.command.launcher), 0o755);
  write(`${FOLDER}/import-module.mjs`, importModule);
  write(`${FOLDER}/LICENSES.txt`, licencesOf(inputs));
  // The SDK reads the first, and resolves the second, which it would need only to bundle workflows.
  const mappings = createRequire(inProject(`${SDK}/index.js`)).resolve('source-map/lib/mappings.wasm');
  copyFileSync(mappings, inProject(`${FOLDER}/mappings.wasm`));
  write(`${FOLDER}/workflow-log-interceptor.js`, '');
}

const nativeImport = {
  name: 'native-import',
  setup({ onResolve }) {
    onResolve({ filter: /^\.\/import-module\.js$/ }, () => ({ path: './import-module.mjs', external: true }));
  },
};

async function bundleAll() {
  const starters = Object.entries(PROGRAMS).map(
    ([name, { module }]) => `export const ${name} = () => import('./${module}');`,
  );
  const { metafile, outputFiles } = await build({
    ...COMMON,
    stdin: { contents: starters.join('\n'), resolveDir: inProject('.') },
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 500,
    supported: { 'dynamic-import': false },
    external: SDK_EXTERNALS,
    plugins: [nativeImport, onlyKubeconfig, leaveOthersOut, skipBarrels, slimMessageTypes],
    banner: {
      js: "(function (module, require, __filename, __dirname) { 'use strict'; const bundleUrl = require('node:url').pathToFileURL(__filename).href;",
    },
    footer: { js: '})' },
    define: { 'import.meta.url': 'bundleUrl' },
    metafile: true,
  });
  // esbuild escapes what is not ASCII, except in regular expressions.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return { code: outputFiles[0].text.replace(/[\u0080-\uffff]/g, escaped), inputs: Object.keys(metafile.inputs) };
}

async function launcherOf(name) {
  const bundle = relative(dirname(PROGRAMS[name].launcher), BUNDLE);
  const contents = `import { launch } from './dist/cli/launch.js';
    launch(require('node:path').join(__dirname, '${bundle}'), '${name}');`;
  const { outputFiles } = await build({
    ...COMMON,
    stdin: { contents, resolveDir: inProject('.') },
    banner: { js: '#!/usr/bin/env node' },
    plugins: [skipBarrels],
  });
  return outputFiles[0].text;
}

function write(path, content) {
  mkdirSync(dirname(inProject(path)), { recursive: true });
  writeFileSync(inProject(path), content);
}

function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const sections = [...folders].sort().flatMap((folder) =>
    readdirSync(inProject(folder))
      .filter((name) => /^(licen[cs]e|notice)/i.test(name))
      .map((name) => `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(inProject(join(folder, name)))}`),
  );
  return sections.join(`\n${'-'.repeat(80)}\n`);
}
