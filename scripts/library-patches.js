// The places where the build changes what a library supplies. Each throws if an upgrade keeps it from applying.
import { createRequire } from 'node:module';
import { dirname } from 'node:path';

// Nothing that a workflow sends or receives refers to these packages.
const NOT_IN_WORKFLOWS = [
  'workflowservice',
  'operatorservice',
  'testservice',
  'history',
  'command',
  'schedule',
  'batch',
];

/**
 * An esbuild plugin that drops the message types for managing a Temporal Cloud account, and in the workflow thread those of
 * the server's API too. It loads the rest from JSON. Every worker and thread builds these types when it starts.
 */
export const slimMessageTypes = {
  name: 'slim-message-types',
  setup({ onLoad, onEnd }) {
    let hasApplied = false;
    onLoad({ filter: /@temporalio\/proto\/protos\/json-module\.js$/ }, ({ path }) => {
      const { nested } = createRequire(path)(path).toJSON();
      const packages = nested.temporal.nested.api.nested;
      hasApplied = ['cloud', ...NOT_IN_WORKFLOWS].every((name) => name in packages);
      delete packages.cloud;
      return {
        contents: `const types = JSON.parse(${JSON.stringify(JSON.stringify(nested))});
          if (!require('node:worker_threads').isMainThread) {
            for (const name of ${JSON.stringify(NOT_IN_WORKFLOWS)}) delete types.temporal.nested.api.nested[name];
          }
          module.exports = new (require('protobufjs/light').Root)().addJSON(types);`,
      };
    });
    onEnd(() => {
      if (!hasApplied) throw outdated('slimMessageTypes');
    });
  },
};

/**
 * An esbuild plugin that leaves the Kubernetes client's generated API classes out. Coppice uses only its `KubeConfig`,
 * which imports them all for the sake of two names.
 */
export const onlyKubeconfig = {
  name: 'only-kubeconfig',
  setup({ onLoad, onEnd }) {
    const indexes = {
      'dist/index.js': "export { KubeConfig } from './config.js';",
      'dist/gen/index.js': "export * from './configuration.js'; export * from './servers.js';",
    };
    const applied = new Set();
    onLoad({ filter: /@kubernetes\/client-node\/dist\/(gen\/)?index\.js$/ }, ({ path }) => {
      applied.add(path);
      return { contents: indexes[path.split('client-node/').at(-1)], resolveDir: dirname(path) };
    });
    onEnd(() => {
      if (applied.size < Object.keys(indexes).length) throw outdated('onlyKubeconfig');
    });
  },
};

const SOURCE_MAP = /(\n\/\/# sourceMappingURL=data:[^\n]*base64,)[\w+/=]*\s*$/;

/**
 * Empties the workflow bundle's source map, which is two thirds of the bundle. The SDK requires one, but the code is not
 * minified and needs none. Parsing it would delay a worker's first workflow.
 */
export function withEmptySourceMap(code, file) {
  if (!SOURCE_MAP.test(code)) throw outdated('withEmptySourceMap');
  return code.replace(
    SOURCE_MAP,
    `$1${btoa(JSON.stringify({ version: 3, file, sources: [], names: [], mappings: '' }))}`,
  );
}

const outdated = (patch) =>
  new Error(`${patch} no longer applies to its library. Update it in scripts/library-patches.js, or remove it.`);
