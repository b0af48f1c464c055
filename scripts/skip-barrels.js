import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { inProject } from './project.js';

const IMPORT = /^import \{([^}]*)\} from '(\.[^']*\/index\.js)';/gm;
const REEXPORT = /^export \{([^}]*)\} from '(\.[^']*)';/gm;

/**
 * An esbuild plugin that imports each name from the file that defines it, and not from its folder's index. esbuild loads
 * all that an index exports with any one name, so `--help` would load zod and YAML for the sake of a small helper.
 */
export const skipBarrels = {
  name: 'skip-barrels',
  setup({ onLoad }) {
    onLoad({ filter: /\.js$/ }, ({ path }) => {
      if (!path.startsWith(inProject('dist'))) return undefined;
      const direct = (_, names, index) =>
        bindingsIn(names)
          .map(([name, alias]) => [alias, ...definitionOf(name, resolve(dirname(path), index))])
          .map(([alias, name, file]) => `import { ${name} as ${alias} } from ${JSON.stringify(file)};`)
          .join(' ');
      return { contents: readFileSync(path, 'utf8').replace(IMPORT, direct) };
    });
  },
};

/** Parses `a, b as c` into `[['a', 'a'], ['b', 'c']]`. */
const bindingsIn = (list) =>
  [...list.matchAll(/([\w$]+)(?: as ([\w$]+))?/g)].map(([, name, alias]) => [name, alias ?? name]);

function definitionOf(name, file) {
  for (const [, names, from] of readFileSync(file, 'utf8').matchAll(REEXPORT)) {
    const [original] = bindingsIn(names).find(([, alias]) => alias === name) ?? [];
    if (original) return definitionOf(original, resolve(dirname(file), from));
  }
  return [name, file];
}
