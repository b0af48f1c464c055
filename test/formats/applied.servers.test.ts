// Other tools' files, applied to a real API server.
import { fileURLToPath } from 'node:url';
import { create } from 'tar';
import { describe, test } from 'vitest';
import { readInstallation } from '../../src/formats/read.js';
import { uniqueName } from '../helpers/coppice.js';
import { folderOf, read } from '../helpers/files.js';
import { cluster, coppice, useServers } from '../helpers/servers.js';

useServers();

const GROUP = 'landscaper.gardener.cloud';
const FINALIZERS = ['test.example/wait'];
const OK = { state: 'succeeded', problems: [] };

const configMap = (name, { namespace = 'default', annotations = {}, data = { k: 'declared' } } = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace, annotations },
  data,
});
const valueIn = async (name) => (await cluster.get(configMap(name)))?.data.k;

/** Holds up the deletion of `first`, and checks that `second` is not deleted meanwhile. Resolves to the report. */
async function expectOrder(expect, first, second, start) {
  await cluster.setFinalizers(first, FINALIZERS);
  const run = await start();
  await expect.poll(async () => (await cluster.get(first))?.metadata.deletionTimestamp).toBeDefined();
  expect((await cluster.get(second)).metadata.deletionTimestamp).toBeUndefined();
  await cluster.setFinalizers(first, []);
  const report = await run.wait();
  expect(report).toMatchObject(OK);
  expect([await cluster.exists(first), await cluster.exists(second)]).toEqual([false, false]);
  return report;
}

describe.concurrent('the example blueprints', () => {
  const start = async (example, set = {}) => {
    const folder = fileURLToPath(new URL(`../../examples/${example}`, import.meta.url));
    return coppice.start(await readInstallation([folder], { parameters: set }), { set, allowMassDeletion: true });
  };

  test('switch Helm deploy items off in the old order, through a survivor', async ({ expect }) => {
    expect(await (await start('landscaper-helm')).wait()).toMatchObject(OK);
    const [dashboard, gateway, certificates] = ['dashboard', 'gateway', 'certificates'].map((name) =>
      configMap(name, { namespace: 'edge' }),
    );
    const off = { 'imports.dashboard': 'false', 'imports.tls': 'false' };
    const { waves } = await expectOrder(expect, dashboard, certificates, () => start('landscaper-helm', off));
    expect(waves).toEqual([['edge/dashboard'], ['edge/certificates']]);
    expect((await cluster.get(gateway)).data).toEqual({ uses: '' });
  });

  test('switch sub-installations off in the old order, through a survivor', async ({ expect }) => {
    const example = 'landscaper-sub-installations';
    expect(await (await start(example)).wait()).toMatchObject(OK);
    const { spec } = await cluster.get({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'cache' } });
    expect((await cluster.get(configMap('api'))).data).toEqual({ upstream: `http://${spec.clusterIP}:8080` });
    expect(await (await start(example)).wait()).toMatchObject({ ...OK, create: [], update: [] });
    const off = { 'imports.storefront': 'false', 'imports.cache': 'false' };
    await expectOrder(expect, configMap('storefront'), configMap('cache'), () => start(example, off));
    expect((await cluster.get(configMap('api'))).data).toEqual({ upstream: 'none' });
  });
});

describe.concurrent("Landscaper's deploy items", () => {
  const manifests = (name, entries, config = {}, fields = {}) => ({
    name,
    type: `${GROUP}/kubernetes-manifest`,
    config: { manifests: entries, ...config },
    ...fields,
  });
  const sourceOf = async (name, ...deployItems) =>
    (await read({ 'a.json': { kind: 'Execution', metadata: { name }, spec: { deployItems } } })).source;

  test('follow the manifest policies', async ({ expect }) => {
    const policies = { taken: 'fallback', free: 'fallback', fixed: 'immutable', skipped: 'ignore', later: 'manage' };
    const apply = async (k, changes = {}) => {
      const entries = Object.entries({ ...policies, ...changes }).map(([name, policy]) => ({
        policy,
        manifest: configMap(name, { data: { k } }),
      }));
      expect(await coppice.apply(await sourceOf('policies', manifests('a', entries)))).toMatchObject(OK);
    };
    const values = () => Promise.all(Object.keys(policies).map(valueIn));
    await cluster.apply(configMap('taken', { data: { k: 'theirs' } }));
    await apply('one');
    expect(await values()).toEqual(['theirs', 'one', 'one', undefined, 'one']);
    await apply('two', { later: 'ignore' });
    expect(await values()).toEqual(['theirs', 'two', 'one', undefined, 'one']);
    const managed = await sourceOf(
      'policies',
      manifests(
        'a',
        Object.keys(policies).map((name) => ({
          policy: { taken: 'manage', later: 'ignore' }[name] ?? policies[name],
          manifest: configMap(name),
        })),
      ),
    );
    expect((await coppice.apply(managed)).failed).toMatchObject([{ reason: expect.stringMatching(/Pass --adopt/) }]);
    expect(await coppice.destroy('policies')).toMatchObject(OK);
    expect(await values()).toEqual(['theirs', undefined, undefined, undefined, 'one']);
  });

  test('wait for readiness checks in place of the default ones', async ({ expect }) => {
    const never = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'never-ready', namespace: 'default' } };
    const pod = { ...never, spec: { containers: [{ name: 'a', image: 'a' }] } };
    const requirements = [{ jsonPath: '.data.k', operator: 'in', values: [{ value: 'go' }] }];
    const custom = [
      { name: 'signal', resourceSelector: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'signal' }], requirements },
    ];
    const first = manifests('first', [{ manifest: pod }], { readinessChecks: { disableDefault: true, custom } });
    const second = manifests('second', [{ manifest: configMap('after-signal') }], {}, { dependsOn: ['first'] });
    await cluster.apply(configMap('signal', { data: { k: 'wait' } }));
    const run = await coppice.start(await sourceOf('readiness', first, second));
    await expect.poll(() => coppice.inventory('readiness').catch(() => [])).toContain('first.checks');
    expect(await valueIn('after-signal')).toBeUndefined();
    await cluster.patch(configMap('signal'), { data: { k: 'go' } });
    expect(await run.wait()).toMatchObject(OK);
    expect(await valueIn('after-signal')).toBe('declared');
  });

  test('follow deletion groups, in the cluster of their own kubeconfig', async ({ expect }) => {
    const groupOf = (name) => ({
      customResourceGroup: { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', names: [name] }] },
    });
    const entries = ['goes-last', 'goes-first', 'in-no-group'].map((name) => ({ manifest: configMap(name) }));
    const sourceFor = (server) => {
      const kubeconfig = JSON.stringify({ clusters: [{ cluster: { server } }] });
      const deletionGroups = [groupOf('goes-first'), groupOf('goes-last')];
      return sourceOf('groups', manifests('a', entries, { deletionGroups, kubeconfig }));
    };
    const { problems } = await coppice.plan(await sourceFor('https://127.0.0.1:1')).catch((error) => error);
    expect(problems).toMatchObject([
      { message: expect.stringMatching(/no context for the server https:..127.0.0.1:1\./) },
    ]);
    expect(await coppice.apply(await sourceFor(cluster.server))).toMatchObject(OK);
    await expectOrder(expect, configMap('goes-first'), configMap('goes-last'), () => coppice.client.destroy('groups'));
    expect(await valueIn('in-no-group')).toBe('declared');
  });

  test('follow each list of deletion groups in a manifest-only chart', async ({ expect }) => {
    const template = `{{ range .Values.names }}\n---\n${JSON.stringify(configMap('chart-{{ . }}'))}\n{{ end }}`;
    const cwd = folderOf({ 'c/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0', 'c/templates/a.yaml': template });
    const raw = create({ gzip: true, sync: true, cwd }, ['c']).read().toString('base64');
    const groupOf = (...names) => ({
      customResourceGroup: {
        resources: [{ apiVersion: 'v1', kind: 'ConfigMap', names: names.map((name) => `chart-${name}`) }],
      },
    });
    const sourceWith = (names, lists) => {
      const config = { chart: { archive: { raw } }, namespace: 'default', helmDeployment: false, values: { names } };
      return sourceOf('chart-groups', { name: 'grouped', type: `${GROUP}/helm`, config: { ...config, ...lists } });
    };
    const [a, b, x, y] = ['a', 'b', 'x', 'y'].map((name) => configMap(`chart-${name}`));
    expect(await coppice.apply(await sourceWith(['a', 'b', 'c', 'x', 'y', 'z']))).toMatchObject(OK);

    // The update that drops objects is the first to have this list.
    const deletionGroupsDuringUpdate = [groupOf('b', 'c'), groupOf('y'), groupOf('a', 'x')];
    const smaller = await sourceWith(['a', 'b', 'c'], { deletionGroupsDuringUpdate });
    const report = await expectOrder(expect, y, x, () => coppice.start(smaller, { allowMassDeletion: true }));
    expect(JSON.stringify(report)).toContain('in none of the deletionGroupsDuringUpdate');

    // Only the lists change in this update.
    const deletionGroups = [groupOf('a'), groupOf('b', 'z')];
    const regrouped = await sourceWith(['a', 'b', 'c'], { deletionGroups, deletionGroupsDuringUpdate });
    expect(await coppice.apply(regrouped)).toMatchObject(OK);
    const { notes } = await expectOrder(expect, a, b, () => coppice.client.destroy('chart-groups'));
    expect(notes).toContainEqual(
      expect.stringMatching(/chart-c is left in place: it is in none of the deletionGroups/),
    );
    expect([await valueIn('chart-c'), await valueIn('chart-z')]).toEqual(['declared', 'declared']);
  });
});

describe.concurrent("kapp's", () => {
  const KAPP = 'kapp.k14s.io';
  const config = (fields) => ({ apiVersion: `${KAPP}/v1alpha1`, kind: 'Config', ...fields });
  const named = (name) => [{ kindNamespaceNameMatcher: { kind: 'ConfigMap', namespace: 'default', name } }];

  test('Config binds change rules and keeps live values', async ({ expect }) => {
    const name = uniqueName();
    const rules = config({
      changeGroupBindings: [{ name: 'test/{name}', resourceMatchers: [{ allMatcher: {} }] }],
      changeRuleBindings: [
        { rules: ['delete after deleting test/bound-a'], resourceMatchers: named('bound-b') },
        { rules: ['delete after deleting test/bound-b'], ignoreIfCyclical: true, resourceMatchers: named('bound-a') },
      ],
      rebaseRules: [
        { path: ['data', 'k'], type: 'copy', sources: ['existing', 'new'], resourceMatchers: named('bound-a') },
      ],
      waitRules: [],
    });
    const manifestsWith = (k) => [rules, configMap('bound-a', { data: { k } }), configMap('bound-b', { data: { k } })];
    const { notes } = await coppice.apply({ name, manifests: manifestsWith('one') });
    expect(notes).toContain("kapp's Config: Coppice does not follow waitRules.");
    expect(await coppice.apply({ name, manifests: manifestsWith('two') })).toMatchObject(OK);
    expect([await valueIn('bound-a'), await valueIn('bound-b')]).toEqual(['one', 'two']);
    await expectOrder(expect, configMap('bound-a'), configMap('bound-b'), () => coppice.client.destroy(name));
  });

  test('waitRules are refused unless health rules take their place', async ({ expect }) => {
    const objects = [config({ waitRules: [{ supportsObservedGeneration: true }] }), configMap('waited')];
    const plan = (more) =>
      coppice.plan({ name: uniqueName(), items: [{ name: 'a', kubernetes: { objects, ...more } }] });
    await expect(plan()).rejects.toThrow('cannot follow waitRules');
    expect(await plan({ health: [{ kind: 'ConfigMap', ready: 'true' }] })).toMatchObject(OK);
  });

  test('templateRules are refused beside a versioned object', async ({ expect }) => {
    const plan = (annotations) =>
      coppice.plan({
        name: uniqueName(),
        manifests: [config({ templateRules: [{}] }), configMap('templated', { annotations })],
      });
    await expect(plan({ [`${KAPP}/versioned`]: '' })).rejects.toThrow('cannot follow templateRules');
    expect(await plan({})).toMatchObject(OK);
  });

  test('diffMaskRules keep an object out of the diff', async ({ expect }) => {
    const rules = config({ diffMaskRules: [{ path: ['data'], resourceMatchers: named('masked') }] });
    const manifests = [rules, configMap('masked', { data: { k: 'hunter2' } }), configMap('shown')];
    const { diffs } = await coppice.plan({ name: uniqueName(), manifests }, { diff: true });
    expect(JSON.stringify(diffs)).toContain('k: declared');
    expect(JSON.stringify(diffs)).not.toContain('hunter2');
  });

  test("exists waits for another installation's CRD, and claims nothing", async ({ expect }) => {
    const [name, owner] = [uniqueName(), uniqueName()];
    const crd = (annotations, spec, version) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'gadgets.kapp.test', annotations },
      spec: {
        group: 'kapp.test',
        names: { kind: 'Gadget', ...spec.names },
        scope: spec.scope,
        versions: [{ name: 'v1', ...version }],
      },
    });
    const stub = crd({ [`${KAPP}/exists`]: '' }, {}, {});
    const schema = { openAPIV3Schema: { type: 'object' } };
    const real = crd({}, { scope: 'Cluster', names: { plural: 'gadgets' } }, { served: true, storage: true, schema });
    const gadget = { apiVersion: 'kapp.test/v1', kind: 'Gadget', metadata: { name: 'a' } };
    const run = await coppice.start(JSON.parse(JSON.stringify({ name, manifests: [stub, gadget, stub] })));
    await expect
      .poll(() => coppice.inventory(name).catch(() => []))
      .toEqual(['Awaited/CustomResourceDefinition/gadgets.kapp.test']);
    expect(await cluster.exists(real)).toBe(false);
    expect(await coppice.apply({ name: owner, manifests: [real] })).toMatchObject(OK);
    expect(await run.wait()).toMatchObject(OK);
    expect(await cluster.exists(gadget)).toBe(true);
    expect(await coppice.destroy(name)).toMatchObject(OK);
    expect([await cluster.exists(gadget), await cluster.exists(real)]).toEqual([false, true]);
  });

  test('nonce updates an object at each run, and a plan still holds for its apply', async ({ expect }) => {
    const installation = {
      name: uniqueName(),
      manifests: [configMap('nonce', { annotations: { [`${KAPP}/nonce`]: '' } })],
    };
    for (const nonce of ['1', '2']) {
      const { planId } = await coppice.plan(installation);
      expect(await coppice.apply(installation, { expectPlan: planId })).toMatchObject(OK);
      expect((await cluster.get(configMap('nonce'))).metadata.annotations[`${KAPP}/nonce`]).toBe(nonce);
    }
  });
});

test.concurrent("helmfile's folder of manifests is installed as a release", async ({ expect }) => {
  const { source } = await read({
    'helmfile.yaml': { releases: [{ name: 'plain', chart: './manifests' }] },
    'manifests/a.json': configMap('from-folder', { data: { k: '{{ kept }}' } }),
    'manifests/b.json': configMap('from-folder-too'),
  });
  expect(await coppice.apply(source)).toMatchObject({ ...OK, create: ['plain'] });
  expect([await valueIn('from-folder'), await valueIn('from-folder-too')]).toEqual(['{{ kept }}', 'declared']);
});

test.concurrent("kustomize's old ConfigMap goes only after the rollout", async ({ expect }) => {
  const namespace = uniqueName();
  const pod = { containers: [{ name: 'a', image: 'a', envFrom: [{ configMapRef: { name: 'settings' } }] }] };
  const spec = { selector: { matchLabels: { a: 'b' } }, template: { metadata: { labels: { a: 'b' } }, spec: pod } };
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'app', namespace }, spec };
  const start = async (level, options = {}) => {
    const configMapGenerator = [{ name: 'settings', literals: [`level=${level}`] }];
    const files = {
      'kustomization.yaml': { namespace, resources: ['app.json'], configMapGenerator },
      'app.json': deployment,
    };
    const { source } = await read(files, { paths: ['.'], name: namespace });
    const generated = source.installation.manifests.find(({ kind }) => kind === 'ConfigMap');
    return { generated, run: await coppice.start(source, options) };
  };
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const first = await start(1, { noWait: true });
  await first.run.wait();
  const second = await start(2);
  await expect.poll(async () => (await cluster.get(deployment)).status.observedGeneration).toBe(2);
  expect(await cluster.exists(first.generated)).toBe(true);
  await expect.poll(() => cluster.markPodsReady(namespace).then(() => cluster.exists(first.generated))).toBe(false);
  expect(await second.run.wait()).toMatchObject(OK);
  expect(await cluster.exists(second.generated)).toBe(true);
});
