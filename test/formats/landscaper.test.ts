import { gzipSync } from 'node:zlib';
import { create } from 'tar';
import { describe, expect, test } from 'vitest';
import { planOffline } from '../../src/activities/plan-offline.js';
import { folderOf, read } from '../helpers/files.js';

const GROUP = 'landscaper.gardener.cloud';
const object = (kind, fields) => ({ apiVersion: `${GROUP}/v1alpha1`, kind, ...fields });
const stream = (...objects) => objects.map((each) => JSON.stringify(each)).join('\n');
const readObjects = (objects, options) => read({ 'a.json': stream(...objects) }, options);

const mock = (name, ...dependsOn) => ({ name, type: `${GROUP}/mock`, dependsOn, config: {} });
const execution = (deployItems, name = 'web') => object('Execution', { metadata: { name }, spec: { deployItems } });
const compressed = (items) =>
  object('Execution', { spec: { deployItemsCompressed: gzipSync(JSON.stringify(items)).toString('base64') } });
const deployItem = ({ name, dependsOn, ...spec }, annotations = {}) =>
  object('DeployItem', {
    metadata: {
      name: `web-${name}-x7k2p`,
      labels: { [`execution.${GROUP}/managed-by`]: 'web', [`execution.${GROUP}/name`]: name },
      annotations: { [`execution.${GROUP}/dependsOn`]: dependsOn.join(), ...annotations },
    },
    spec,
  });

const data = (...names) => ({ data: names.map((dataRef) => ({ name: 'local', dataRef })) });
const links = ({ name, dependsOn }) => ({ imports: data(...dependsOn, 'from-parent'), exports: data(name) });
const installation = (item, blueprint = { ref: { resourceName: 'b' } }, metadata = {}) =>
  object('Installation', { metadata: { name: item.name, ...metadata }, spec: { blueprint, ...links(item) } });
const template = (item) =>
  object('InstallationTemplate', { name: item.name, blueprint: { ref: 'cd://b' }, ...links(item) });
const blueprint = (items) => object('Blueprint', { subinstallations: items.map(template) });
const inline = (content, files = {}) => ({
  inline: { filesystem: { 'blueprint.yaml': JSON.stringify(content), ...files } },
});

async function planOf(before, after) {
  const sources = await Promise.all([before, after].map((objects) => readObjects(objects)));
  expect(sources.flatMap(({ problems }) => problems)).toEqual([]);
  const plan = await planOffline(sources[0].installation, sources[1].installation, {});
  expect(plan.problems).toEqual([]);
  return plan;
}

describe('a -> b -> c becoming b, planned without servers', () => {
  const [before, after] = [[mock('a', 'b'), mock('b', 'c'), mock('c')], [mock('b')]];
  const root = (content, files) => installation(mock('root'), inline(content, files));
  const child = (item) =>
    installation(item, undefined, {
      name: `${item.name}-x7k2p`,
      labels: { [`${GROUP}/encompassed-by`]: 'root' },
      annotations: { [`${GROUP}/subinstallation-name`]: item.name },
    });
  const inFiles = (items) =>
    root(object('Blueprint', { subinstallations: items.map(({ name }) => ({ file: `/subs/${name}.yaml` })) }), {
      subs: Object.fromEntries(items.map((item) => [`${item.name}.yaml`, JSON.stringify(template(item))])),
    });
  const helm = (item) => ({
    ...item,
    type: `${GROUP}/helm`,
    config: { namespace: 'n', chart: { ref: 'registry.test/c:1.0.0' } },
  });

  test.each([
    ['an Execution', '', (items) => [execution(items)]],
    ['a compressed Execution', '', (items) => [compressed(items)]],
    ['container items', '', (items) => [execution(items.map((item) => ({ ...item, type: `${GROUP}/container` })))]],
    ['Helm items', '', (items) => [execution(items.map(helm))]],
    ['DeployItems', '', (items) => items.map((item) => deployItem(item))],
    ['an Execution with its DeployItems', '', (items) => [execution(items), ...before.map((item) => deployItem(item))]],
    ['Installations', '', (items) => items.map((item) => installation(item))],
    ['InstallationTemplates', '', (items) => items.map(template)],
    ['a Blueprint', '', (items) => [blueprint(items)]],
    ['an Installation with its Blueprint', 'root/', (items) => [installation(mock('root')), blueprint(items)]],
    ['an inline blueprint', 'root/', (items) => [root(blueprint(items))]],
    ['an inline blueprint with files', 'root/', (items) => [inFiles(items)]],
    ['a live Installation with its children', 'root/', (items) => [installation(mock('root')), ...items.map(child)]],
    [
      'a live Installation with its Execution',
      'root/',
      (items) => [installation(mock('root')), execution(items, 'root')],
    ],
    [
      'a template without expressions',
      '',
      (deployItems) => [
        object('Blueprint', { deployExecutions: [{ name: 'd', type: 'Spiff', template: { deployItems } }] }),
      ],
    ],
  ])('%s', async (_, prefix, objectsOf) => {
    const { waves, create } = await planOf(objectsOf(before), objectsOf(after));
    expect([waves, create]).toEqual([[[`${prefix}a`], [`${prefix}c`]], []]);
  });

  test('from DeployItems to an Execution, where one item is to stay', async () => {
    const live = [
      deployItem(before[0]),
      deployItem(before[1]),
      deployItem(before[2], { [`${GROUP}/delete-without-uninstall`]: 'true' }),
    ];
    expect((await planOf(live, [execution(after)])).abandoned).toEqual(['c']);
  });
});

test('targets give edges in each form, apart from data of the same name', async () => {
  const sub = (name, fields) => ({ name, blueprint: { ref: 'cd://b' }, ...fields });
  const importing = (name, entry) => sub(name, { imports: { targets: [{ name: 'local', ...entry }] } });
  const subinstallations = [
    sub('cluster', { exports: { targets: [{ name: 'out', target: 't' }] } }),
    importing('one', { target: 't' }),
    importing('list', { targets: ['other', 't'] }),
    importing('map', { targetMap: { eu: 't' } }),
    importing('parent', { targetListRef: 't' }),
    sub('data', {
      imports: {
        data: [
          { name: 't', dataRef: 't' },
          { name: 't', secretRef: { name: 't' } },
        ],
      },
    }),
  ];
  const { installation } = await readObjects([object('Blueprint', { subinstallations })]);
  expect(installation.items.filter(({ dependsOn }) => dependsOn?.[0] === 'cluster').map(({ name }) => name)).toEqual([
    'one',
    'list',
    'map',
  ]);
});

test('a blueprint on disk reads the files beside it, and places are those of the original text', async () => {
  const { installation, locate } = await read({
    'blueprint.yaml': 'kind: Blueprint\nsubinstallations:\n  - file: /web.yaml',
    'web.yaml': `kind: InstallationTemplate
name: web
blueprint:
  filesystem:
    blueprint.yaml: |
      kind: Blueprint
      subinstallations:
        - name: inner
          blueprint: { ref: "cd://b" }
`,
  });
  expect(installation.items).toMatchObject([{ name: 'web', installation: { items: [{ name: 'inner' }] } }]);
  expect([locate('items', 0, 'name'), locate('items', 0, 'installation', 'items', 0, 'landscaper')]).toEqual([
    'web.yaml:2',
    'web.yaml:8',
  ]);
});

describe('deploy items', () => {
  const converted = async (type, config, fields = {}, options = {}) =>
    (await readObjects([execution([{ name: 'a', type: `${GROUP}/${type}`, config, ...fields }])], options)).installation
      .items[0];

  test.each([
    [{ ref: 'registry.test:5000/charts/c:1.2.0' }, { chart: 'oci://registry.test:5000/charts/c', version: '1.2.0' }],
    [{ ref: 'oci://registry.test/c@sha256:abc' }, { chart: 'oci://registry.test/c@sha256:abc' }],
    [
      { helmChartRepo: { helmChartRepoUrl: 'https://charts.test', helmChartName: 'c', helmChartVersion: '1.0.0' } },
      { chart: 'c', repo: 'https://charts.test', version: '1.0.0' },
    ],
  ])('the chart %j', async (chart, expected) => {
    const config = { chart, name: 'r', namespace: 'n', values: { k: '${{ parameters.k }}' } };
    expect(await converted('helm', config, { timeout: '1h30m' })).toEqual({
      name: 'a',
      timeout: '5400000ms',
      helm: { ...expected, release: 'r', namespace: 'n', values: { k: '$${{ parameters.k }}' } },
    });
  });

  test('a chart inline as an archive', async () => {
    const archive = create({ gzip: true, sync: true, cwd: folderOf({ 'c/Chart.yaml': 'name: c' }) }, ['c']).read();
    const { helm } = await converted('helm', { chart: { archive: { raw: archive.toString('base64') } } });
    expect(helm.chartFiles).toEqual({ 'Chart.yaml': { base64: btoa('name: c') } });
  });

  const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'm' } };

  test('manifests keep their policy, and a target is the context that a parameter names', async () => {
    const manifests = [
      { policy: 'manage', manifest },
      { policy: 'keep', manifest },
    ];
    const item = await converted(
      'kubernetes-manifest',
      { manifests },
      { target: { name: 't' } },
      { parameters: { 'targets.t': 'eu' } },
    );
    const annotations = { [`${GROUP}/delete-without-uninstall`]: 'true' };
    expect(item.kubernetes).toEqual({
      context: 'eu',
      objects: [manifest, { ...manifest, metadata: { name: 'm', annotations } }],
    });
  });

  test.each([
    ['helm', { chart: { fromResource: {} } }, /chart.fromResource needs Landscaper's registries/],
    ['kubernetes-manifest', { manifests: [{ policy: 'kept', manifest }] }, /policy "kept" is unknown/],
    ['container', {}, /write it as a command item/],
  ])('%s with %j is left to Landscaper', async (type, config, why) => {
    expect((await converted(type, config)).landscaper.unsupported).toMatch(why);
  });

  describe('with deletion groups', () => {
    const named = (names, fields) => ({
      customResourceGroup: { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', names }], ...fields },
    });
    const readItem = (type, config) => readObjects([execution([{ name: 'a', type: `${GROUP}/${type}`, config }])]);
    const chart = {
      chart: { ref: 'registry.test/c:1.0.0' },
      deletionGroups: [named(['a']), { predefinedResourceGroup: { type: 'crds' } }],
      deletionGroupsDuringUpdate: [{ predefinedResourceGroup: { type: 'empty' } }],
    };

    test('a manifest-only chart keeps both lists', async () => {
      const { installation } = await readItem('helm', { ...chart, helmDeployment: false });
      expect(installation.items[0].helm).toMatchObject({
        deletionGroups: [[{ apiVersion: 'v1', kind: 'ConfigMap', names: ['a'] }], [{ scope: 'crds' }]],
        deletionGroupsDuringUpdate: [[]],
      });
    });

    test('a real release ignores them', async () => {
      const { installation, warnings } = await readItem('helm', chart);
      expect(installation.items[0].helm).toEqual({ chart: 'oci://registry.test/c', version: '1.0.0' });
      expect(warnings).toEqual(Array(2).fill(expect.stringContaining('is ignored, as it is by Landscaper')));
    });

    test('a manifest that either list leaves out stays, and is named if the other would delete it', async () => {
      const { installation, warnings } = await readItem('kubernetes-manifest', {
        manifests: ['both', 'uninstall', 'update', 'far'].map((name) => ({ ...manifest, metadata: { name } })),
        deletionGroups: [named(['both', 'uninstall']), named(['far'], { targetName: 'other' })],
        deletionGroupsDuringUpdate: [named(['both', 'update']), named(['far'], { targetName: 'other' })],
      });
      const kept = installation.items[0].kubernetes.objects
        .filter(({ metadata }) => metadata.annotations[`${GROUP}/delete-without-uninstall`])
        .map(({ metadata }) => metadata.name);
      expect(kept).toEqual(['uninstall', 'update', 'far']);
      expect(warnings.filter((text) => text.includes('stays'))).toEqual([
        expect.stringMatching(/of deletionGroups stays .*: ConfigMap\/update$/),
        expect.stringMatching(/of deletionGroupsDuringUpdate stays .*: ConfigMap\/uninstall$/),
      ]);
    });
  });

  test("Helm's timeouts are followed, and its other settings and an update strategy are named", async () => {
    const config = {
      chart: { ref: 'registry.test/c:1.0.0' },
      updateStrategy: 'patch',
      helmDeploymentConfig: { install: { atomic: true, force: false, timeout: '10m' }, uninstall: { timeout: '1h1s' } },
    };
    const { installation, warnings } = await readObjects([execution([{ name: 'a', type: `${GROUP}/helm`, config }])]);
    expect(installation.items[0].timeout).toBe('3601000ms');
    expect(warnings).toEqual([
      expect.stringContaining('"atomic" in helmDeploymentConfig is ignored; pass --on-failure rollback'),
      expect.stringContaining('updateStrategy "patch" is ignored'),
    ]);
    const merging = { name: 'a', type: `${GROUP}/helm`, config: { ...config, updateStrategy: 'merge' } };
    expect((await readObjects([execution([merging])])).installation.items[0].landscaper.unsupported).toContain('merge');
  });

  test.for([
    [{ updateStrategy: 'merge' }, {}],
    [{}, { patchBeforeDelete: {} }],
    [{}, { patchAfterDeployment: {} }],
  ])('manifests with %j and %j are refused', async ([settings, entry]) => {
    const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const config = { ...settings, manifests: [{ manifest, ...entry }] };
    const { installation } = await readObjects([
      execution([{ name: 'a', type: `${GROUP}/kubernetes-manifest`, config }]),
    ]);
    expect(installation.items[0].landscaper.unsupported).toContain(Object.keys({ ...settings, ...entry })[0]);
  });

  test('annotations for the creation are set only then, and those for the deletion are recorded', async () => {
    const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const entry = { manifest, annotateBeforeCreate: { 'a.test/op': 'import' }, annotateBeforeDelete: { keep: 'disk' } };
    const { installation, warnings } = await readObjects([
      execution([{ name: 'a', type: `${GROUP}/kubernetes-manifest`, config: { manifests: [entry] } }]),
    ]);
    const annotations = { 'a.test/op': 'import', 'coppice/annotate-before-delete': '{"keep":"disk"}' };
    expect(warnings).toEqual([]);
    expect(installation.items[0].kubernetes).toMatchObject({
      objects: [{ metadata: { annotations } }],
      ignoreFields: [{ kind: 'ConfigMap', name: 'a', paths: ['/metadata/annotations/a.test~1op'] }],
    });
  });

  test('several targets are not all taken for one cluster', async () => {
    const on = (name) => ({
      name,
      type: `${GROUP}/kubernetes-manifest`,
      target: { name },
      config: { manifests: [{ manifest: { ...manifest, metadata: { name } } }] },
    });
    const { notes, create } = await planOf([execution([])], [execution([on('eu'), on('us')])]);
    expect(notes).toContainEqual(
      expect.stringMatching(/an apply would refuse .*--set targets.eu=CONTEXT \(and 1 more\)/),
    );
    expect(create).toHaveLength(2);
  });
});

test.each([
  [
    'one export twice',
    [template(mock('a')), { ...template(mock('a')), name: 'b' }],
    /^a.json:1 and a.json:2: two installations export the data "a"/,
  ],
  [
    'sub-installations from Spiff',
    [object('Blueprint', { subinstallationExecutions: [{ name: 's', type: 'Spiff', template: { a: '(( b ))' } }] })],
    /subinstallationExecutions "s" cannot be rendered: a.json:1 has a Spiff expression; .*pass the Installations/,
  ],
  ['an Execution without its list', [object('Execution', { spec: { deployitems: [] } })], /no spec.deployItems/],
  ['a list that is none', [execution({ a: {} })], /deployItems: expected a list/],
  [
    'a broken compressed list',
    [object('Execution', { spec: { deployItemsCompressed: 'abcd' } })],
    /expected base64 of gzip/,
  ],
  ['a Blueprint of nothing', [object('Blueprint', {})], /nothing to install/],
  ['a misspelt list', [object('Blueprint', { subInstallations: [] })], /did you mean "subinstallations"/],
  ['manifests beside them', [execution([]), { apiVersion: 'v1', kind: 'Namespace' }], /mixed with others/],
  [
    'a file that the blueprint lacks',
    [installation(mock('a'), inline(object('Blueprint', { subinstallations: [{ file: '/absent.yaml' }] })))],
    /the blueprint has no file "\/absent.yaml"/,
  ],
])('refuses %s', async (_, objects, problem) => {
  expect((await readObjects(objects)).problems).toEqual([expect.stringMatching(problem)]);
});
