import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/support/package-file.js';
import { temporaryFolder } from '../helpers/processes.js';

const { definitions } = JSON.parse(readFileSync(packageFile('schema/workflow-input.json'), 'utf8'));
const SPECS = { command: 'CommandSpec', kubernetes: 'KubernetesSpec', helm: 'HelmSpec', activity: 'ActivitySpec' };
// A worker refuses these: only files may have them, and the client replaces them with what they name.
const FILES_ONLY = ['files', 'valuesFiles', 'kustomize'];

const fieldChecks = Object.entries(SPECS).map(([type, name]) => {
  const fields = Object.keys(definitions[type].properties).filter((field) => !FILES_ONLY.includes(field));
  return `export const ${type}: Record<keyof ${name}, 0> = { ${fields.map((field) => `${field}: 0`)} };`;
});

const PROGRAM = `
  import type { Coppice, Installation, ${Object.values(SPECS)} } from ${JSON.stringify(packageFile('dist/client/index.js'))};
  declare const coppice: Coppice;
  const installation: Installation<{ bucket: { size: number } }> = {
    name: 'shop',
    parameters: { tries: 2 },
    items: [
      { name: 'a', attempts: '\${{ parameters.tries }}', command: { apply: ['up'], delete: ['down'] } },
      { name: 'b', dependsOn: ['a'], installation: { items: [{ name: 'c', bucket: { size: 1 } }] } },
    ],
  };
  coppice.start({ installation });
  // Without the annotation, anything with a name compiles, as it always has.
  coppice.start({ installation: { name: 'shop', items: [{ name: 'a', own: {} }], extra: 1 } });

  // @ts-expect-error
  export const misspelt: Installation = { name: 'shop', itmes: [] };
  // @ts-expect-error
  export const inItem: Installation = { name: 'shop', items: [{ name: 'a', dependson: [], helm: { chart: 'c' } }] };
  // @ts-expect-error
  export const inSpec: Installation = { name: 'shop', items: [{ name: 'a', helm: { chart: 'c', valeus: {} } }] };
  // @ts-expect-error
  export const untyped: Installation = { name: 'shop', items: [{ name: 'a' }] };
  ${fieldChecks.join('\n')}`;

test("the type Installation refuses misspelt fields, and its specs have the schema's fields", async (context) => {
  const folder = temporaryFolder(context);
  writeFileSync(join(folder, 'program.mts'), PROGRAM);
  const compilerOptions = { strict: true, module: 'nodenext', noEmit: true, skipLibCheck: true, types: [] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { stdout } = await execa(packageFile('node_modules/.bin/tsc'), { cwd: folder, reject: false });
  expect(stdout, 'add new fields to src/client/installation.ts').toBe('');
});
