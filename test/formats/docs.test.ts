import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { schemas } from '../../scripts/schema.js';
import { planOffline } from '../../src/activities/plan-offline.js';
import { readInstallation } from '../../src/formats/read.js';
import { formatBytes, formatCount, LIMITS } from '../../src/model/core/limits.js';
import { parseYaml } from '../../src/support/yaml/parse.js';
import { read } from '../helpers/files.js';

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const textOf = (path) => readFileSync(inProject(path), 'utf8');
const examplesIn = (page) => [...textOf(page).matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text]) => text);

const ajv = new Ajv({ strict: false, validateFormats: false });
const [fileSchema, inputSchema] = ['installation.json', 'workflow-input.json'].map((name) =>
  ajv.compile(schemas[name]),
);
const faultsOf = (validate, value) => (validate(value) ? [] : validate.errors);

describe('the JSON Schemas', () => {
  test.each(Object.keys(schemas))('schema/%s is current; if not, run "node scripts/schema.js"', (name) => {
    expect(JSON.parse(textOf(`schema/${name}`))).toEqual(schemas[name]);
  });

  const files = readdirSync(inProject('examples'), { recursive: true })
    .map((name) => `examples/${name}`)
    .filter((path) => path.endsWith('.yaml') && /^items:/m.test(textOf(path)));

  test.each(files)('accept %s as written and as a worker receives it', async (path) => {
    expect(faultsOf(fileSchema, parseYaml(textOf(path), 'core').documents[0])).toEqual([]);
    const { installation } = await readInstallation([inProject(path)], { defaultName: 'example' });
    expect(faultsOf(inputSchema, { installation, options: { mode: 'plan', timeout: '30s' } })).toEqual([]);
  });

  const command = { apply: ['a'], delete: ['b'] };

  test.each([
    [{ name: 'a', command, attempts: '${{ parameters.attempts }}' }, true],
    [{ name: 'a', tenant: { plan: 'gold' } }, true],
    [{ name: 'a', kubernetes: { files: ['manifests/'], context: 'eu' } }, true],
    [{ name: 'a' }, false],
    [{ name: 'a', command, dependson: ['b'] }, false],
    [{ name: 'a', command, onOrphan: 'keep' }, false],
    [{ name: 'a', installation: { items: [{ name: 'b', command: { apply: ['a'] } }] } }, false],
  ])('take %j for valid: %s', (item, isValid) => {
    expect(fileSchema({ name: 'a', items: [item] })).toBe(isValid);
  });

  test('refuse local files and unknown options in the input of a workflow', () => {
    const items = [{ name: 'a', kubernetes: { objects: [], files: ['manifests/'] } }];
    expect(inputSchema({ installation: { name: 'a', items } })).toBe(false);
    expect(inputSchema({ installation: { name: 'a', items: [] }, options: { force: true } })).toBe(false);
  });
});

describe('the docs', () => {
  const own = examplesIn('docs/installation-file.md');

  test.each([...own, ...examplesIn('docs/other-tools.md').slice(0, 2)])('example %$ plans', async (text) => {
    const { installation, problems, warnings } = await read({ 'example.yaml': text, 'db.sh': '' });
    expect([problems, warnings]).toEqual([[], []]);
    const plan = await planOffline(installation, { name: installation.name, items: [] }, {});
    expect(plan.problems).toEqual([]);
    expect(plan.waves.length).toBeGreaterThan(0);
    if (own.includes(text)) expect(faultsOf(fileSchema, parseYaml(text, 'core').documents[0])).toEqual([]);
  });

  test('state the limits that hold', () => {
    const table = textOf('docs/installation-file.md').split('## Limits')[1];
    const stated = [...table.matchAll(/\| (\d[^|]*?) +\|$/gm)].map(([, limit]) => limit);
    expect(stated).toEqual(
      Object.entries(LIMITS).map(([name, limit]) => (/bytes/i.test(name) ? formatBytes : formatCount)(limit)),
    );
  });
});
