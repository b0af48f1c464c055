// The fixture has the names that the latest release's manual shows. Removing one needs an upgrade step in CHANGELOG.md.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { refuseReleasedFormat } from '../../scripts/released-fixtures.js';
import { EXIT } from '../../src/cli/outcome.js';
import { createProgram } from '../../src/cli/program.js';
import * as run from '../../src/model/run/index.js';
import { packageFile } from '../../src/support/package-file.js';
import * as workflows from '../../src/workflows/index.js';
import { temporaryFolder } from '../helpers/processes.js';

const readJson = (path) => JSON.parse(readFileSync(packageFile(path), 'utf8'));
const released = readJson('test/fixtures/released-surface.json');
const { exports: entryPoints } = readJson('package.json');
const fileOf = (entry) => packageFile(entryPoints[entry.replace('coppice', '.')]);
const missing = (names, present) => names.filter((name) => !present.includes(name));

function surfaceOf(command, path = [command.name()]) {
  const flags = command.options.flatMap(({ short, long, argChoices = [] }) => [
    short,
    long,
    ...argChoices.map((choice) => `${long}=${choice}`),
  ]);
  const operands = command.registeredArguments.map(
    ({ variadic }, index) => `argument ${index + 1}${variadic ? '...' : ''}`,
  );
  return [
    [path.join(' '), [...flags, ...operands]],
    ...command.commands.flatMap((child) => surfaceOf(child, [...path, child.name()])),
  ];
}

test('every command keeps its flags and arguments', () => {
  const commands = Object.fromEntries(surfaceOf(createProgram(() => {})));
  expect(missing(Object.keys(released.commands), Object.keys(commands))).toEqual([]);
  for (const [name, flags] of Object.entries(released.commands))
    expect(missing(flags, commands[name]), name).toEqual([]);
  expect(EXIT).toMatchObject(released.exitStatuses);
});

test('every entry point keeps its exports', { timeout: 120_000 }, async () => {
  expect(missing(released.entryPoints, Object.keys(entryPoints))).toEqual([]);
  for (const [entry, names] of Object.entries(released.exports)) {
    expect(missing(names, Object.keys(await import(fileOf(entry)))), entry).toEqual([]);
  }
});

test('the types keep their fields, which are also those of the JSON output', async (context) => {
  const literals = (names) => names.map((name) => JSON.stringify(name)).join(' | ') || 'never';
  const types = Object.values(released.types).flatMap((fields) => Object.entries(fields));
  const generic = (name) => (name === 'CoreStep' ? 'CoreStep<object>' : name);
  const checks = [
    ...types.map(([name, fields]) => [`keyof ${generic(name)}`, fields]),
    ...Object.entries(released.values),
  ];
  const folder = temporaryFolder(context);
  const lines = [
    ...Object.entries(released.types).map(
      ([entry, names]) => `import type { ${Object.keys(names)} } from ${JSON.stringify(fileOf(entry))};`,
    ),
    'type Includes<All, Some extends All> = Some;',
    ...checks.map(([all, some], index) => `export type Check${index} = Includes<${all}, ${literals(some)}>;`),
    // This line fails if the imports resolve to `any`, which would let every check above pass.
    '// @ts-expect-error',
    "export type Misspelt = Includes<keyof RunReport, 'wavs'>;",
  ];
  writeFileSync(join(folder, 'surface.mts'), lines.join('\n'));
  const compilerOptions = { strict: true, module: 'nodenext', noEmit: true, skipLibCheck: true, types: [] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { stdout } = await execa(packageFile('node_modules/.bin/tsc'), { cwd: folder, reject: false });
  expect(stdout).toBe('');
});

test('the schemas keep their fields', () => {
  const fieldsIn = (value) =>
    typeof value === 'object' && value !== null
      ? [...Object.keys(value.properties ?? {}), ...Object.values(value).flatMap(fieldsIn)]
      : [];
  for (const [file, fields] of Object.entries(released.schemaFields)) {
    expect(missing(fields, fieldsIn(readJson(`schema/${file}`))), file).toEqual([]);
  }
});

test("Temporal's workflows, query, signals and search attributes keep their names", () => {
  const present = {
    workflows: Object.keys(workflows),
    queries: [run.STATUS_QUERY],
    signals: [...run.SIGNAL_NAMES, run.SUPERSEDE_SIGNAL],
    searchAttributes: Object.values(run.SEARCH_ATTRIBUTES),
  };
  for (const [kind, names] of Object.entries(released.temporal))
    expect(missing(names, present[kind]), kind).toEqual([]);
});

test('the manual still has every environment variable', () => {
  const pages = readdirSync(packageFile('docs')).filter((file) => file.endsWith('.md'));
  const manual = pages.map((file) => readFileSync(packageFile(`docs/${file}`), 'utf8')).join('\n');
  expect(missing(released.environment, manual.match(/COPPICE_[A-Z_]+/g))).toEqual([]);
});

test('the released fixtures are unchanged, and cannot be recorded again', () => {
  const hashOf = (file) =>
    createHash('sha256')
      .update(readFileSync(packageFile(`test/fixtures/${file}`)))
      .digest('hex');
  for (const [file, hash] of Object.entries(released.sha256)) expect(hashOf(file), file).toBe(hash);
  for (const format of [1, 2]) expect(() => refuseReleasedFormat(format)).toThrow(`Format ${format} is released`);
  expect(() => refuseReleasedFormat(100)).not.toThrow();
});
