import { readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { planOffline } from '../../src/activities/plan-offline.js';
import { readDocuments, readInstallation } from '../../src/formats/read.js';
import { LIMITS } from '../../src/model/core/limits.js';
import { folderOf, read } from '../helpers/files.js';

const sample = (name) => readFileSync(new URL(`../fixtures/manifests/${name}`, import.meta.url), 'utf8');
const configMap = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const namesIn = ({ installation }) => installation.manifests.map(({ metadata }) => metadata.name);
const manifestsIn = async (content) => (await read({ 'a.yaml': content })).installation.manifests;

describe('what is read', () => {
  test('a List kind gives its items, each with its own line', async () => {
    const { installation, locate } = await read({ 'a.yaml': sample('lists.yaml') });
    expect(installation.manifests.slice(2, 4)).toEqual(
      ['a', 'b'].map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } })),
    );
    expect([locate('manifests', 2), locate('manifests', 3, 'metadata', 'name')]).toEqual(['a.yaml:19', 'a.yaml:20']);
  });

  test('a mode with a leading zero is octal', async () => {
    expect(await manifestsIn(`${configMap('a')}defaultMode: 0644`)).toMatchObject([{ defaultMode: 420 }]);
  });

  test('keys that are written out override merged ones', async () => {
    expect((await manifestsIn(sample('lists.yaml'))).slice(0, 2)).toMatchObject([
      { kind: 'CronJob', metadata: { name: 'foo', namespace: 'jobs' }, spec: { schedule: '0 * * * *' } },
      { kind: 'CronJob', metadata: { name: 'bar', namespace: 'jobs' }, spec: { schedule: '@daily', suspend: false } },
    ]);
    expect(await manifestsIn(`${configMap('a')}data: {k: own, <<: {k: merged}}`)).toMatchObject([
      { data: { k: 'own' } },
    ]);
  });

  test.each([
    ['with a byte-order mark', (text) => `\uFEFF${text}`],
    ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['without a last line break', (text) => text.trimEnd()],
    ['as UTF-16 by PowerShell', (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['as big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
    ['in parts that were joined with their marks', (text) => text.replaceAll('\n---\n', '\n---\n\uFEFF')],
  ])('a file saved %s gives the same objects', async (_, save) => {
    for (const text of [sample('layout.yaml'), sample('stream.json')]) {
      expect(await manifestsIn(save(text))).toEqual(await manifestsIn(text));
    }
  });

  test('folders are read recursively in name order, and standard input beside them', async () => {
    const files = {
      'm/b.yml': configMap('b'),
      'm/a/deep.JSON': { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } },
      'm/comments.yaml': '# nothing yet',
      'm/empty.yaml': '',
      'm/README.md': '{',
      'm/._b.yml': '\0',
      'm/.git/x.json': '{',
    };
    const result = await read(files, { paths: ['m', '-'], stdin: Readable.from([configMap('c')]) });
    expect(namesIn(result)).toEqual(['a', 'b', 'c']);
    expect(result.locate('manifests', 2, 'kind')).toBe('standard input:2');
    expect(result.warnings).toEqual(['m/empty.yaml: the file is empty']);
  });

  test('links are followed, a loop of them ends, and one to nothing is refused', async () => {
    const folder = folderOf({ 'm/a.yaml': configMap('a'), 'shared/b.yaml': configMap('b') });
    symlinkSync('../shared', join(folder, 'm/shared'));
    symlinkSync('.', join(folder, 'm/loop'));
    expect(await readDocuments([join(folder, 'm')])).toHaveLength(2);
    symlinkSync('gone.yaml', join(folder, 'm/c.yaml'));
    await expect(readDocuments([join(folder, 'm')])).rejects.toThrow(/c.yaml is a link to nothing/);
  });

  test('what kubectl takes silently but may be a mistake gives a warning', async () => {
    const text = `${configMap('a')}data:\n  k: caf\u00e9\n  k: v\n`;
    expect((await read({ 'a.yaml': Buffer.from(text, 'latin1') })).warnings).toEqual([
      expect.stringMatching(/^a.yaml:6: a character is not valid UTF-8/),
      'a.yaml:6 and a.yaml:7: the key "k" is repeated, and the last one counts',
    ]);
  });

  test('an integer that would be rounded is refused, except as a bound in a CRD', async () => {
    const text = `${configMap('a')}spec: { ids: [9007199254740993] }`;
    expect((await read({ 'a.yaml': text })).problems).toEqual([expect.stringMatching(/a.yaml:1.*would be rounded/)]);
    expect(await manifestsIn(text.replace('ConfigMap', 'CustomResourceDefinition'))).toHaveLength(1);
  });

  test("a kind that only resembles a List or Landscaper's is an ordinary object", async () => {
    const objects = [
      { apiVersion: 'x.test/v1', kind: 'AllowList', metadata: { name: 'a' }, spec: {} },
      { apiVersion: 'operator.x.test/v1', kind: 'Installation', metadata: { name: 'b' } },
    ];
    expect(await manifestsIn(objects.map((object) => JSON.stringify(object)).join('\n'))).toEqual(objects);
  });
});

describe('what is refused', () => {
  test('every file that cannot be parsed is named with its line, and none is skipped', async () => {
    const files = { 'a.yaml': configMap('a'), 'b.yaml': `${configMap('b')} data: {}\n`, 'c.json': '{"a": 1\n"b": 2}' };
    expect((await read(files, { paths: ['.'] })).problems).toEqual([
      'b.yaml:5: invalid YAML: bad indentation of a mapping entry',
      'c.json:2: invalid YAML: missed comma between flow collection entries',
    ]);
  });

  test.each(['', '\n', '---\n# nothing\n---\n', 'apiVersion: v1\nkind: List\nitems: []'])(
    'input of %j is no way to ask for nothing',
    async (text) => {
      const piped = await read({}, { paths: ['-'], stdin: Readable.from([text]) });
      const saved = await read({ 'a.yaml': text });
      expect([...piped.problems, ...saved.problems]).toEqual(Array(2).fill(expect.stringMatching(/no documents/)));
    },
  );

  test('an empty pipe, file or folder is refused beside sound input too', async () => {
    const files = { 'a.yaml': configMap('a'), 'b.yaml': '', 'c/README': '' };
    const { problems } = await read(files, { paths: ['a.yaml', '-', 'b.yaml', 'c', 'd'], stdin: Readable.from([]) });
    expect(problems.map((problem) => problem.split(/[;:]/)[0])).toEqual([
      'standard input has no documents',
      'b.yaml has no documents',
      'c has no documents',
      'cannot read d',
    ]);
  });

  test.each([
    [configMap('a') + configMap('b'), /^a.yaml:3 and a.yaml:7: .*is a "---" or "-" missing/],
    [`${configMap('a')}data:\n\tk: v`, /^a.yaml:6: .*indent with spaces/],
    [`${configMap('a')}data:\n  k: {{ .Values.k }}`, /^a.yaml:6: this looks like a template/],
    [`{{- if .Values.on }}\n${configMap('a')}`, /^a.yaml:\d: .*this looks like a template/],
    [`${configMap('a')}<<<<<<< HEAD\na: 1\n=======\n`, /^a.yaml:6: .*line 5: the file has a merge conflict/],
    [`\`\`\`yaml\n${configMap('a')}\`\`\``, /^a.yaml:1: .*remove the ``` lines/],
    [configMap('a').replace('kind: ', 'kind:\u00A0'), /^a.yaml:\d: .*no-break space/],
    ['// shop\n{\n  "kind": "List"\n}', /^a.yaml:3: .*line 1: JSON has no comments/],
    [`${configMap('a')}limit: .inf`, /^a.yaml:5: JSON has no .inf/],
    [`${configMap('a')}---\nthe chart was not found\n`, /^a.yaml:6: expected an object/],
    ['[{"kind": "ConfigMap"}]', /^a.yaml:1: .*put them in a List/],
    ['resources: [a.yaml]', /^a.yaml:1: this is a kustomization/],
    [Buffer.from(configMap('a'), 'utf16le'), /^a.yaml:1: .*save the file as UTF-8/],
  ])('%j', async (text, problem) => {
    expect((await read({ 'a.yaml': text })).problems).toEqual([expect.stringMatching(problem)]);
  });

  test.each([
    '*hunter2',
    '!hunter2{ x',
    '!hunter2!x y',
    '"hunter2',
    'hunter2: x',
    '[hunter2',
    '!!int hunter2',
    '%hunter2',
  ])('the error for a password written as %s does not show it', async (password) => {
    const { problems } = await read({ 'a.yaml': `kind: Secret\nstringData:\n  password: ${password}\n` });
    expect(problems).toEqual([expect.stringMatching(/^a.yaml:3: invalid YAML/)]);
    expect(problems[0]).not.toContain('hunter2');
  });

  const bomb = (leaf, levels) =>
    Array.from({ length: levels }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(10).fill(`*a${n}`)}]`).reduce(
      (text, line) => `${text}\n${line}`,
      `a0: &a0 ${leaf}`,
    );

  test.each([
    ['aliases of aliases', bomb('x', 12), /aliases add over 5,000,000 values/],
    ['aliases of a long text', bomb('x'.repeat(100_000), 5), /with its aliases the file is over 256 MiB/],
    ['an alias inside its own anchor', 'a: &a [*a]', /nested over 200 deep/],
    ['deep nesting', `a: ${'['.repeat(100_000)}`, /nested over 200 deep/],
  ])('%s', async (_, text, problem) => {
    expect((await read({ 'a.yaml': text })).problems).toEqual([expect.stringMatching(problem)]);
  });

  test('a file over the limit, by its size alone', async () => {
    const path = join(folderOf({ 'a.yaml': '' }), 'a.yaml');
    truncateSync(path, LIMITS.bytes + 1);
    await expect(readInstallation([path], { name: 'a' })).rejects.toThrow(/a.yaml, the input is over 256 MiB/);
  });

  test('manifests without a name', async () => {
    const { problems } = await read({ 'a.yaml': configMap('a') }, { defaultName: undefined });
    expect(problems).toEqual([expect.stringMatching(/pass --name/)]);
  });
});

describe('one object twice', () => {
  async function planOf(second) {
    const { installation, locate } = await read({ 'a.yaml': configMap('a'), 'b.yaml': second }, { paths: ['.'] });
    return { ...(await planOffline({ name: 'test', items: [] }, installation, {})), locate };
  }

  test('counts once, with a warning, where the copies are identical', async () => {
    const { create, notes, problems } = await planOf(`# again\n${configMap('a')}`);
    expect([create.length, problems]).toEqual([1, []]);
    expect(notes).toContainEqual(expect.stringMatching(/twice|more than once/));
  });

  test('is refused with both places where they differ', async () => {
    const { problems, locate } = await planOf(`# other\n${configMap('a')}data: { k: v }`);
    expect(problems.map(({ at }) => at.map((place) => locate(...place)))).toEqual([['a.yaml:1', 'b.yaml:2']]);
  });
});

describe("another tool's files", () => {
  const sops = 'sops:\n  mac: ENC[AES256_GCM,data:AA==,type:str]\n  version: 3.9.0\n';

  test.each([
    ['a manifest', { 'a.yaml': `${configMap('a')}${sops}` }],
    ["a chart's values", { 'i.yaml': 'items: [{name: a, helm: {chart: ./c, valuesFiles: [a.yaml]}}]', 'a.yaml': sops }],
  ])('%s that SOPS has encrypted is refused', async (_, files) => {
    const { problems } = await read({ ...files, 'c/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0' });
    expect(problems.join()).toMatch(/a\.yaml.* is encrypted with SOPS.*"sops -d"/);
  });

  test('a SopsSecret is read as it is', async () => {
    const text = `apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\n${sops}`;
    expect(await manifestsIn(text)).toMatchObject([{ kind: 'SopsSecret', sops: { version: '3.9.0' } }]);
  });

  test.each([
    ['Flux', 'helm.toolkit.fluxcd.io/v2', 'HelmRelease'],
    ['Argo CD', 'argoproj.io/v1alpha1', 'Application'],
  ])('the objects of %s get one warning', async (tool, apiVersion, kind) => {
    const text = ['a', 'b'].map((name) => JSON.stringify({ apiVersion, kind, metadata: { name } })).join('\n---\n');
    expect((await read({ 'a.yaml': text })).warnings).toEqual([
      expect.stringContaining(`a.yaml:1: this ${kind} is ${tool}'s own object`),
    ]);
  });
});
