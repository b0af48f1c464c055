import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from 'tar';
import { describe, expect, test } from 'vitest';
import { wantedCharts } from '../../../src/formats/common/chart.js';
import { inlineHelm } from '../../../src/formats/helm-chart.js';
import { jsonAsYaml } from '../../../src/model/core/index.js';
import { pullArguments } from '../../../src/providers/helm/input/charts.js';
import { expand } from '../../../src/providers/helm/input/expand.js';
import { helmSchema } from '../../../src/providers/helm/schema.js';
import { secretValues } from '../../../src/providers/helm/secrets.js';
import { bundleOf, chartText, writeFiles } from '../../helpers/helm.js';
import { temporaryFolder } from '../../helpers/processes.js';

const cattle = (annotations) => ({
  annotations: Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [`catalog.cattle.io/${key}`, value]),
  ),
});

describe('reading local files', () => {
  test('a chart folder is read without what .helmignore names, also as Windows saves that', async (context) => {
    const ignored = [
      'a.bak',
      'deep/b.bak',
      'build/x',
      'deep/build/y',
      'top.txt',
      'docs/a.md',
      'templates/.swp',
      'a(1)',
    ];
    const kept = ['keep.bak', 'files/build', 'deep/top.txt', 'docs/more/a.md', '#note', 'a1'];
    const rules = '\uFEFF*.bak\r\n!keep.bak\r\n#note\r\nbuild/\r\n/top.txt\r\ndocs/*.md\r\na(1)\r\n';
    const more = { '.helmignore': rules, ...Object.fromEntries([...ignored, ...kept].map((name) => [name, ''])) };
    const folder = writeFiles(temporaryFolder(context), chartText('app', {}, more));
    const { chartFiles } = await inlineHelm({ chart: '.' }, folder);
    expect(Object.keys(chartFiles).sort()).toEqual(['.helmignore', 'Chart.yaml', 'templates/all.yaml', ...kept].sort());
  });

  test('an archive gives the same files as its folder, and brings its sibling', async (context) => {
    const folder = temporaryFolder(context);
    const charts = { app: chartText('app', cattle({ 'auto-install': 'crds=match' })), crds: chartText('crds') };
    for (const [name, files] of Object.entries(charts)) {
      writeFiles(join(folder, 'source', name), files);
      await create({ gzip: true, cwd: join(folder, 'source'), file: join(folder, `${name}-1.0.0.tgz`) }, [name]);
    }
    const expected = { chartFiles: bundleOf(charts.app), siblingCharts: { crds: bundleOf(charts.crds) } };
    expect(await inlineHelm({ chart: 'app-1.0.0.tgz' }, folder)).toMatchObject(expected);
    expect(await inlineHelm({ chart: 'source/app' }, folder)).toMatchObject(expected);
    expect(await inlineHelm({ chart: 'source/app', autoInstall: 'skip' }, folder)).not.toHaveProperty('siblingCharts');

    writeFiles(folder, { 'cut.tgz': readFileSync(join(folder, 'app-1.0.0.tgz')).subarray(0, 90) });
    await expect(inlineHelm({ chart: 'cut.tgz' }, folder)).rejects.toThrow(/the chart .*cut\.tgz: /);
  });

  test('values files merge in order, under values', async (context) => {
    const folder = writeFiles(temporaryFolder(context), {
      'a.yaml': 'db: { host: a, port: 1, tls: yes }\nlist: [1, 2]\nmode: 0644\n',
      'b.yaml': '\uFEFFdb: { host: b }\r\nlist: [3]\r\ngone: null\r\n',
      'empty.yaml': '# nothing\n',
    });
    const spec = { chart: 'stable/db', valuesFiles: ['a.yaml', 'empty.yaml', 'b.yaml'], values: { db: { port: 2 } } };
    expect(await inlineHelm(spec, folder)).toEqual({
      chart: 'stable/db',
      values: { db: { host: 'b', port: 2, tls: true }, list: [3], mode: 420, gone: null },
    });
  });

  test.for([
    [{ chart: './missing' }, /cannot read .*missing: no such file/],
    [{ chart: '.' }, /has no Chart\.yaml/],
    [{ chart: 'bad' }, /Chart\.yaml needs a name and a version/],
    [{ valuesFiles: ['none.yaml'] }, /cannot read .*none\.yaml/],
    [{ valuesFiles: ['list.yaml'] }, /list\.yaml: expected a map/],
    [{ valuesFiles: ['broken.yaml'] }, /broken\.yaml: line 2: /],
  ])('%j is refused', async ([spec, message], context) => {
    const files = { 'bad/Chart.yaml': 'name: bad', 'list.yaml': '[1]', 'broken.yaml': 'a: 1\n b: 2' };
    await expect(inlineHelm(spec, writeFiles(temporaryFolder(context), files))).rejects.toThrow(message);
  });
});

describe('planning', () => {
  const local = (name, annotations = {}, more = {}) => ({
    chart: `./${name}`,
    chartFiles: bundleOf(chartText(name, cattle(annotations))),
    ...more,
  });
  const user = (more = {}, wants = 'crds=match') =>
    local('app', { 'auto-install': wants }, { siblingCharts: { crds: bundleOf(chartText('crds')) }, ...more });

  async function plan(specs, records = []) {
    const items = Object.entries(specs).map(([path, spec]) => ({
      path,
      spec: helmSchema.parse(spec),
      specAt: [path],
      needs: [],
    }));
    const recorded = new Map(records.map((record) => [record.key, { type: 'helm', ...record }]));
    const expansion = await expand(items, { installation: 'test', offline: true, recorded });
    const names = new Map([...records, ...expansion.things].map(({ key, name }) => [key, name]));
    const edges = expansion.things.flatMap(({ name, edges }) =>
      edges.filter(({ to }) => names.has(to)).map(({ to }) => `${name} -> ${names.get(to)}`),
    );
    return { ...expansion, edges, messages: expansion.problems.map(({ message }) => message).join('\n') };
  }

  test('identity is the namespace and the release, whatever the item is called', async () => {
    const { things } = await plan({ 'a/db': local('db'), other: local('db', {}, { release: 'db' }) });
    expect(things.map(({ key }) => key)).toEqual(['helm:offline/default/db', 'helm:offline/default/db']);
  });

  test('two users share one auto-installed release, which gets only their globals and is kept if either says so', async () => {
    const global = { region: 'eu', url: '${{ imports.url }}' };
    const specs = (autoInstall) => ({
      a: user({ values: { global, own: 1 }, autoInstall }),
      b: user({ values: { global }, autoInstall: 'remove' }),
    });
    const { things, edges } = await plan(specs(undefined));
    expect(edges).toEqual(['a -> crds', 'b -> crds']);
    expect(things.slice(2)).toMatchObject([{ onOrphan: 'abandon' }]);
    expect(things[2].spec.values).toEqual({ global: { region: 'eu' } });
    expect((await plan(specs('remove'))).things[2].onOrphan).toBeUndefined();
  });

  test('a declared release of the chart serves in its place, and skip adds none', async () => {
    const declared = await plan({ app: user({ siblingCharts: {} }), mine: local('crds', {}, { namespace: 'system' }) });
    expect([declared.edges, declared.things.length, declared.messages]).toEqual([['app -> mine'], 2, '']);
    expect((await plan({ app: user({ autoInstall: 'skip' }) })).things).toHaveLength(1);
  });

  test('turning auto-install off holds a release that would be removed', async () => {
    const { things } = await plan({ app: user({ autoInstall: 'remove' }) });
    expect((await plan({ app: user({ autoInstall: 'skip' }) }, things)).edges).toEqual(['app -> crds']);
  });

  test('an auto-installed chart may ask for another, name its release and form a ring', async () => {
    const siblingCharts = {
      crds: bundleOf(chartText('crds', cattle({ 'auto-install': 'base', 'release-name': 'the-crds' }))),
      base: bundleOf(chartText('base', cattle({ 'auto-install': 'crds' }))),
    };
    expect((await plan({ app: user({ siblingCharts }) })).edges).toEqual([
      'app -> the-crds',
      'the-crds -> base',
      'base -> the-crds',
    ]);
  });

  test('requires-gvr leads to the declared provider, else to the recorded one', async () => {
    const provider = local('operator', { 'provides-gvr': 'example.test.widget/v1' });
    const app = local('app', { 'requires-gvr': 'example.test.widget, other.kind/v2' });
    const { things, edges } = await plan({ app, old: provider });
    expect(edges).toEqual(['app -> old']);
    expect((await plan({ app }, things)).edges).toEqual(['app -> old']);
    expect((await plan({ app, heir: provider }, things)).edges).toEqual(['app -> heir']);
  });

  test.for([
    ['a path that no client read', { app: { chart: './app' } }, /app: chart \.\/app: a worker reads no local files/],
    ['a name that Helm refuses', { My_App: local('app') }, /My_App: .*set release/],
    ['a missing sibling', { app: user({}, 'other=match') }, /auto-installs other, but there is no such chart/],
    [
      'a sibling of another version',
      { app: user({}, 'crds=2.0.0') },
      /wants version 2\.0\.0 and the chart has 1\.0\.0/,
    ],
    ['a malformed annotation', { app: user({}, '../crds=1') }, /name=version or name=match is expected/],
    ['globals that differ', { a: user(), b: user({ values: { global: { x: 1 } } }) }, /^b: .* a asks for release/],
  ])('%s is a problem', async ([, specs, message]) => {
    expect((await plan(specs)).messages).toMatch(message);
  });

  test.for(['release', 'namespace', 'chart', 'version'])('an import in %s is invalid', (field) => {
    const { error } = helmSchema.safeParse({ chart: 'a/b', [field]: '${{ imports.name }}' });
    expect(error.issues).toMatchObject([{ path: [field], message: 'imports can only be used in values' }]);
  });

  test('auto-install is read as Rancher writes it', () => {
    const chart = { version: '1.2.3', ...cattle({ 'auto-install': 'a=match, b=, c, d=LATEST, e=v2.0.0+up1' }) };
    expect(wantedCharts(chart).map(({ version }) => version)).toEqual([
      '1.2.3',
      '1.2.3',
      undefined,
      undefined,
      'v2.0.0+up1',
    ]);
  });
});

describe('calling Helm', () => {
  test("a chart's name and version stay text", () => {
    expect(pullArguments({ chart: '--untar', repo: 'https://charts.test', version: '-1' }, '/to').slice(2)).toEqual([
      '--repo=https://charts.test',
      '--version=-1',
      '--',
      '--untar',
    ]);
    expect(pullArguments({ chart: 'app', repo: 'oci://charts.test/team/' }, '/to').at(-1)).toBe(
      'oci://charts.test/team/app',
    );
  });

  test('values have no character that YAML forbids or folds', () => {
    const values = { text: 'a\u007f\u0085\u2028é' };
    expect(jsonAsYaml(values)).toBe('{"text":"a\\u007f\\u0085\\u2028é"}');
  });

  test('secret values are told from names', () => {
    const secrets = secretValues({
      auth: { password: 'hunter22', existingSecret: 'login', username: 'admin' },
      env: [{ name: 'API_TOKEN', value: 'abc123' }],
      url: 'postgres://app:s3cret@db/app',
      finalizers: ['example.test/hold'],
    });
    expect(secrets).toEqual(['hunter22', 'aHVudGVyMjI=', 'abc123', 'YWJjMTIz', 's3cret', 'czNjcmV0']);
  });
});
