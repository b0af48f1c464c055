// Node.js spends most of a command's start on finding and reading a thousand small modules, so the two programs that
// people wait for are bundled in place. The library entries stay as they are: they must share Temporal's SDK with their host.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { slimMessageTypes } from './library-patches.js';
import { inProject } from './project.js';
import { skipBarrels } from './skip-barrels.js';

// A CommonJS package among these has only a default export where it is imported lazily.
const BUNDLED_LIBRARIES =
  /^(@temporalio\/|(commander|env-paths|fastest-levenshtein|get-port|js-yaml|kysely|lru-cache|ms|p-limit|pino|safe-stable-stringify|which|zod)($|\/))/;
// What the SDK needs only to bundle workflows.
const SDK_EXTERNALS = ['@swc/core', 'webpack', 'swc-loader', 'source-map-loader'];
const SDK = 'node_modules/@temporalio/worker/lib';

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

export async function bundlePrograms() {
  const { metafile } = await build({
    absWorkingDir: inProject('.'),
    entryPoints: {
      'cli/main': './dist/cli/main.js',
      'chunks/stack-main': './dist/worker/embedded/main.js',
      // The SDK looks for these beside its own code.
      'chunks/workflow-worker-thread': `./${SDK}/workflow/workflow-worker-thread.js`,
      'chunks/workflow-log-interceptor': `./${SDK}/workflow-log-interceptor.js`,
      'chunks/mappings': createRequire(inProject(`${SDK}/index.js`)).resolve('source-map/lib/mappings.wasm'),
    },
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    allowOverwrite: true,
    bundle: true,
    splitting: true,
    minifyWhitespace: true,
    minifySyntax: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    external: SDK_EXTERNALS,
    plugins: [leaveOthersOut, skipBarrels, slimMessageTypes],
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    define: { __dirname: 'import.meta.dirname' },
    loader: { '.wasm': 'copy' },
    metafile: true,
    logLevel: 'error',
  });
  writeFileSync(inProject('dist/chunks/LICENSES.txt'), licencesOf(Object.keys(metafile.inputs)));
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
