import { existsSync } from 'node:fs';
import { describe, test } from 'vitest';
import { exportKustomizeInventory } from '../../src/formats/kustomize/inventory.js';
import { readInstallation } from '../../src/formats/read.js';
import { annotated, managing, mounting, objectsIn, withMetadata } from '../helpers/kubernetes-objects.js';
import { EXEMPT, isInTable, namingFields } from '../helpers/naming-fields.js';
import { cluster, coppice, useServers } from '../helpers/servers.js';

const KUBE_PROMETHEUS = '../shared/real-input/kube-prometheus';
const FINALIZER = ['example.test/hold'];

useServers();

const sourceOf = (name, manifests) => ({ installation: { name, manifests } });
const start = (name, manifests, options = {}) =>
  coppice.client.start(sourceOf(name, manifests), { allowMassDeletion: true, ...options });
const apply = async (name, manifests, options = {}) =>
  (await start(name, manifests, { noWait: true, ...options })).wait();

const SUCCEEDED = { state: 'succeeded', problems: [], failed: [], stuck: [], held: [] };
const NO_CHANGE = { ...SUCCEEDED, create: [], update: [], deleted: [] };

/** Each wave as "a b", without kinds and namespaces. */
const wavesOf = ({ waves }) =>
  waves.map((wave) =>
    wave
      .map((item) => item.split('/').at(-1))
      .sort()
      .join(' '),
  );

const liveOf = (objects) => Promise.all(objects.map(cluster.get));
const uidsOf = async (objects) => (await liveOf(objects)).map((live) => live.metadata.uid);
const isTerminating = async (object) => Boolean((await cluster.get(object))?.metadata.deletionTimestamp);

/** The names of those that exist and that nobody has asked to delete. */
const intact = async (objects) =>
  (await liveOf(objects)).flatMap((live) => (live && !live.metadata.deletionTimestamp ? [live.metadata.name] : []));

async function inNamespace(name) {
  const o = objectsIn(name);
  await cluster.apply(o.namespace);
  return o;
}

/** Plays the kubelet until the run has ended. */
async function withKubelet(namespace, run, expect) {
  let report: unknown;
  const ended = run.wait().then((last) => (report = last));
  await expect.poll(async () => (await cluster.markPodsReady(namespace)) ?? report).toBeDefined();
  return ended;
}

test('each built-in field that names another object is in the table of references, or exempt', async ({ expect }) => {
  const read = async (path) => (await cluster.request('GET', `/openapi/v3${path}`)).body;
  const versions = Object.keys((await read('')).paths).filter((path) => /^(api|apis\/[^/]+)\/v/.test(path));
  const fields = (await Promise.all(versions.map((version) => read(`/${version}`)))).flatMap(namingFields);
  expect(fields.filter(isInTable).length).toBeGreaterThan(300);
  const missing = new Set(fields.filter((field) => !isInTable(field)).map(({ site }) => site));
  expect([...missing].sort()).toEqual(Object.values(EXEMPT).join(' ').trim().split(/\s+/).sort());
});

describe.concurrent('inferred order', () => {
  test.for(['waves', 'eager'])(
    'an operator and its RBAC outlive its resources, by %s',
    async (schedule, { expect }) => {
      const name = `operator-${schedule}`;
      const o = await inNamespace(name);
      const group = `${schedule}.example.test`;
      const role = o.role('role', managing(group, 'widgets'));
      const operator = [
        o.deployment('operator', { serviceAccountName: 'sa' }),
        o.account('sa'),
        role,
        o.roleBinding('binding', role, 'sa'),
      ];
      const widgets = ['one', 'two'].map((one) =>
        withMetadata(o.object(`${group}/v1`, 'Widget', one), { finalizers: FINALIZER }),
      );
      const crd = o.crd(group, 'Widget', 'widgets');
      expect(await apply(name, [...widgets, crd, ...operator, o.configMap('stays')])).toMatchObject(SUCCEEDED);

      const run = await start(name, [o.configMap('stays')], { schedule });
      // The operator: it clears one finalizer at a time, and only while it can run.
      for (const widget of widgets) {
        await expect.poll(() => isTerminating(widget)).toBe(true);
        expect(await intact([...operator, crd])).toHaveLength(5);
        await cluster.setFinalizers(widget, []);
      }
      const report = await run.wait();
      expect(report).toMatchObject(SUCCEEDED);
      expect(wavesOf(report)).toEqual(['one two', `widgets.${group}`, 'operator', 'binding sa', 'role']);
      expect((await liveOf([...operator, crd])).filter(Boolean)).toEqual([]);
    },
  );

  test('an old ConfigMap stays while the rollout fails or lasts', async ({ expect }) => {
    const o = await inNamespace('rollout');
    const [old, fresh] = [o.configMap('cm-aaa'), o.configMap('cm-bbb')];
    const first = await start('rollout', [old, o.deployment('app', mounting('cm-aaa'))]);
    expect(await withKubelet('rollout', first, expect)).toMatchObject(SUCCEEDED);

    const update = [fresh, o.deployment('app', mounting('cm-bbb'))];
    const failed = await apply('rollout', update, { noWait: false, attempts: 1, timeout: '3s' });
    expect(failed).toMatchObject({ state: 'failed', deleted: [] });
    expect(await intact([old])).toEqual(['cm-aaa']);
    const report = await withKubelet('rollout', await start('rollout', update), expect);
    expect(report).toMatchObject({ ...SUCCEEDED, deleted: ['ConfigMap/rollout/cm-aaa'] });
    expect(await intact([old, fresh])).toEqual(['cm-bbb']);
  });

  test('an orphan stays for as long as a declared object mounts it', async ({ expect }) => {
    const o = await inNamespace('mounted');
    const app = o.deployment('app', mounting('cm'));
    await apply('mounted', [app, o.configMap('cm')]);
    expect((await apply('mounted', [app])).held).toEqual([
      {
        item: 'ConfigMap/mounted/cm',
        reason: expect.stringMatching(/Deployment\/mounted\/app.*mounts it as volume v0/),
      },
    ]);
    expect(await intact([o.configMap('cm')])).toEqual(['cm']);
    expect(await apply('mounted', [o.deployment('app')])).toMatchObject(SUCCEEDED);
    expect(await intact([o.configMap('cm')])).toEqual([]);
  });

  test('waves and rules on the live objects order their deletion', async ({ expect }) => {
    const o = await inNamespace('marked');
    const objects = [...'abcdefghi'].map((name) => o.configMap(name));
    await apply('marked', objects);
    const mark = (name, annotations) => cluster.patch(o.configMap(name), { metadata: { annotations } });
    await mark('a', { 'argocd.argoproj.io/sync-wave': '1' });
    await mark('b', { 'argocd.argoproj.io/sync-wave': '-1', 'kapp.k14s.io/change-group': 'base' });
    await mark('c', { 'argocd.argoproj.io/sync-wave': '-1', 'kapp.k14s.io/change-rule': 'delete after deleting base' });
    expect(wavesOf(await coppice.client.planDestroy('marked'))).toEqual(['a', 'd e f g h i', 'b', 'c']);
  });
});

describe.concurrent('versioned resources', () => {
  const versioned = (object) => annotated(object, { 'kapp.k14s.io/versioned': '', 'kapp.k14s.io/num-versions': '2' });
  const versionsOf = (o) => intact([1, 2, 3, 4].map((number) => o.configMap(`cm-ver-${number}`)));

  test('the apply that makes a version deletes the obsolete one, and the next changes nothing', async ({ expect }) => {
    const o = await inNamespace('versions');
    const app = o.deployment('app', mounting('cm'), 0);
    const update = (text) => apply('versions', [versioned(o.configMap('cm', { text })), app], { noWait: false });
    await update('a');
    expect(await update('b')).toMatchObject({ ...SUCCEEDED, deleted: [] });
    expect(await update('c')).toMatchObject({ ...SUCCEEDED, deleted: ['ConfigMap/versions/cm-ver-1'] });
    expect(await versionsOf(o)).toEqual(['cm-ver-2', 'cm-ver-3']);
    expect((await cluster.get(app)).spec.template.spec.volumes[0].configMap.name).toBe('cm-ver-3');
    expect(await update('c')).toMatchObject(NO_CHANGE);

    await cluster.delete(o.configMap('cm-ver-2'));
    expect(await update('c')).toMatchObject({ ...SUCCEEDED, create: [] });
    expect(await versionsOf(o)).toEqual(['cm-ver-3']);
  });

  test('a version that the server refuses takes nothing away and blocks nothing', async ({ expect }) => {
    const o = await inNamespace('refused');
    const update = (data) => apply('refused', [versioned(o.configMap('cm', data))]);
    await update({ good: 'a' });
    expect(await update({ 'no spaces in keys': 'a' })).toMatchObject({ state: 'failed' });
    expect(await update({ good: 'b' })).toMatchObject(SUCCEEDED);
    expect(await versionsOf(o)).toEqual(['cm-ver-1', 'cm-ver-2']);
  });
});

describe.concurrent('import', () => {
  const importInto = (name, source) => coppice.client.import(name, 'kubernetes', source, { namespace: name });

  test('takes over a kapp app without re-creating or rolling anything', async ({ expect }) => {
    const o = await inNamespace('kapp');
    const label = { 'kapp.k14s.io/app': '1700000000' };
    const asKapp = (manifest) => {
      const { apiVersion, kind, metadata, spec } = structuredClone(manifest);
      const identity = `v1;kapp/${apiVersion.split('/').at(-2) ?? ''}/${kind}/${metadata.name};${apiVersion}`;
      if (kind === 'Deployment')
        for (const labels of [spec.selector.matchLabels, spec.template.metadata.labels]) Object.assign(labels, label);
      return annotated(withMetadata({ ...manifest, spec }, { labels: label }), { 'kapp.k14s.io/identity': identity });
    };
    const secret = (name) => annotated(o.secret(name, { key: 'value' }), { 'kapp.k14s.io/versioned': '' });
    const app = (name) => o.deployment('app', { volumes: [{ name: 'v', secret: { secretName: name } }] });
    const [kept, dropped] = [
      [app('s-ver-7'), secret('s-ver-7')],
      [o.job('job', mounting('cm')), o.configMap('cm')],
    ];
    for (const manifest of [...kept, ...dropped]) await cluster.apply(asKapp(manifest));
    await cluster.apply(
      o.configMap('shop', { spec: JSON.stringify({ labelKey: 'kapp.k14s.io/app', labelValue: '1700000000' }) }),
    );
    await expect
      .poll(async () => (await cluster.request('GET', '/api/v1/namespaces/kapp/pods')).body.items)
      .toHaveLength(1);
    const before = await liveOf(kept);

    expect((await importInto('kapp', { from: 'kapp', app: 'shop' })).items).toHaveLength(4);
    const report = await apply('kapp', [app('s'), secret('s')]);
    expect(report).toMatchObject({ ...SUCCEEDED, create: [] });
    expect(wavesOf(report)).toEqual(['job', 'cm']);
    expect(await intact(dropped)).toEqual([]);
    expect(await uidsOf(kept)).toEqual(before.map(({ metadata }) => metadata.uid));
    expect((await cluster.get(kept[0])).spec).toEqual(before[0].spec);
    expect(await apply('kapp', [app('s'), secret('s')])).toMatchObject(NO_CHANGE);
  });

  test('takes over a cli-utils inventory, apart from what is gone or has moved', async ({ expect }) => {
    const o = await inNamespace('kpt');
    const owned = (object, id = 'id-1') => annotated(object, { 'config.k8s.io/owning-inventory': id });
    const role = o.role('shop:reader');
    const dependent = annotated(o.configMap('a'), {
      'config.kubernetes.io/depends-on': 'rbac.authorization.k8s.io/namespaces/kpt/Role/shop:reader',
    });
    const objects = [owned(o.configMap('stays')), owned(dependent), owned(role), owned(o.configMap('moved'), 'id-2')];
    const entries = [
      ...['stays', 'a', 'moved', 'gone'].map((name) => `kpt_${name}__ConfigMap`),
      'kpt_shop__reader_rbac.authorization.k8s.io_Role',
    ];
    const inventory = o.configMap('inventory', Object.fromEntries(entries.map((entry) => [entry, ''])));
    for (const object of [
      ...objects,
      withMetadata(inventory, { labels: { 'cli-utils.sigs.k8s.io/inventory-id': 'id-1' } }),
    ])
      await cluster.apply(object);
    const uids = await uidsOf([objects[0]]);

    const { notes } = await importInto('kpt', { from: 'cli-utils', inventory: 'id-1' });
    expect(notes.join('\n')).toMatch(/gone is not imported.*moved is not imported/s);
    expect(wavesOf(await apply('kpt', [o.configMap('stays')]))).toEqual(['a', 'shop:reader']);
    expect(await intact(objects)).toEqual(['stays', 'moved']);
    expect(await uidsOf([objects[0]])).toEqual(uids);
  });

  test("reads kustomize's referrers as edges, and writes them back", async ({ expect }) => {
    const o = await inNamespace('kustomize');
    const objects = [...'abc'].map((name) => o.configMap(name));
    const id = (name) => `~G_v1_ConfigMap|kustomize|${name}`;
    const by = (name) => [{ version: 'v1', kind: 'ConfigMap', name, namespace: 'kustomize' }];
    const [current, previous] = [{ [id('a')]: null, [id('b')]: by('a') }, { [id('c')]: by('b') }];
    const key = 'kustomize.config.k8s.io/Inventory';
    for (const object of [...objects, annotated(o.configMap('list'), { [key]: JSON.stringify({ current, previous }) })])
      await cluster.apply(object);

    await importInto('kustomize', { from: 'kustomize', configMap: 'list' });
    const exported = exportKustomizeInventory(await coppice.client.graph('kustomize'));
    expect(JSON.parse(exported.metadata.annotations[key])).toEqual({ current: { ...current, ...previous } });
    await coppice.client.forget(
      'kustomize',
      objects.map(({ metadata }) => `ConfigMap/kustomize/${metadata.name}`),
    );
    await importInto('kustomize-again', { from: 'kustomize', objects: [exported] });
    expect(wavesOf(await apply('kustomize-again', [objects[1]]))).toEqual(['a', 'c']);
    expect(await intact(objects)).toEqual(['b']);
  });

  test.for([
    [{ from: 'kapp', app: 'nothing' }, 'has no kapp app nothing'],
    [{ from: 'cli-utils', inventory: 'nothing' }, 'has no inventory'],
    [
      {
        from: 'kustomize',
        objects: [{ metadata: { annotations: { 'kustomize.config.k8s.io/Inventory': '{"current":{"x":null}}' } } }],
      },
      'has the id "x"',
    ],
    [{ from: 'terraform' }, 'The source of an import is'],
  ])('refuses %j', async ([source, message], { expect }) => {
    await expect(importInto('default', source)).rejects.toThrow(message);
  });
});

// Alone and last: while its APIService is unavailable, no Namespace can be deleted.
test('kube-prometheus goes in, loses components and comes out, with nothing left', { timeout: 480_000 }, async ({
  expect,
  skip,
}) => {
  skip(!existsSync(KUBE_PROMETHEUS), `${KUBE_PROMETHEUS} is absent`);
  const { installation } = await readInstallation([KUBE_PROMETHEUS], { name: 'monitoring' });
  const objects = installation.manifests;
  expect(objects).toHaveLength(131);
  expect(await apply('monitoring', objects)).toMatchObject(SUCCEEDED);
  expect(await intact(objects)).toHaveLength(131);

  const isDropped = ({ metadata }) => /grafana|alertmanager|blackbox/.test(metadata.labels?.['app.kubernetes.io/name']);
  const [dropped, kept] = [objects.filter(isDropped), objects.filter((object) => !isDropped(object))];
  const update = await apply('monitoring', kept);
  expect(update).toMatchObject({ ...SUCCEEDED, create: [] });
  expect(update.deleted).toHaveLength(dropped.length);
  expect(await intact(dropped)).toEqual([]);
  expect(await intact(kept)).toHaveLength(kept.length);

  const report = await (await coppice.client.destroy('monitoring')).wait();
  expect(report).toMatchObject(SUCCEEDED);
  const waveOf = (item) => report.waves.findIndex((wave) => wave.includes(item));
  const order = [
    'Prometheus/monitoring/k8s',
    'CustomResourceDefinition/prometheuses.monitoring.coreos.com',
    'Deployment/monitoring/prometheus-operator',
    'ClusterRoleBinding/prometheus-operator',
    'ClusterRole/prometheus-operator',
  ];
  expect(order.map(waveOf)).toEqual([0, 1, 2, 3, 4]);
  expect(waveOf('APIService/v1beta1.metrics.k8s.io')).toBeLessThan(waveOf('Deployment/monitoring/prometheus-adapter'));
  expect((await liveOf(objects)).filter(Boolean)).toEqual([]);
});
