import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readInstallation } from '../../../src/formats/read.js';
import { eventually } from '../../helpers/eventually.js';
import {
  bundleOf,
  chartText,
  configMap,
  helm,
  hookPod,
  namespace,
  release,
  revisionsOf,
  watchDeletions,
  widget,
  widgetCrd,
  writeFiles,
} from '../../helpers/helm.js';
import { cluster, coppice, useServers } from '../../helpers/servers.js';

const HOLD = ['example.test/hold'];

useServers();

async function succeeds(run) {
  const report = await run;
  expect(report, JSON.stringify(report)).toMatchObject({ state: 'succeeded' });
  return report;
}

const sorted = (waves) => waves.map((wave) => wave.toSorted());
const isWhole = async (object) =>
  (await cluster.get(object))?.metadata.deletionTimestamp === undefined && cluster.exists(object);

test.concurrent('of twelve releases, those switched off go in order, also when a finalizer outlasts the timeout', async () => {
  const source = await readInstallation(['examples/helm-releases/platform.yaml']);
  const settings = (name) => configMap('platform', name);
  expect((await succeeds(coppice.apply(source))).create).toHaveLength(12);
  expect((await cluster.get(settings('api'))).data.database).toBe('database.platform.svc');

  await cluster.setFinalizers(settings('worker'), HOLD);
  const deletions = await watchDeletions(cluster, 'platform');
  const run = await coppice.start(source, {
    set: { events: false, search: false, monitoring: false },
    timeout: '20s',
    attempts: 1,
  });

  const stuck = await run.wait();
  expect(sorted(stuck.waves)).toEqual([['dashboards', 'indexer', 'worker'], ['metrics', 'search'], ['queue']]);
  expect(stuck).toMatchObject({
    state: 'stuck',
    stuck: [{ item: 'worker/ConfigMap/platform/worker', reason: expect.stringContaining(HOLD[0]) }],
  });
  expect(stuck.stuck[0].blocks).toContain('queue');
  expect(await isWhole(settings('queue'))).toBe(true);
  expect(await revisionsOf(cluster, 'platform', 'worker')).toEqual(['deployed']);

  await run.signal('resume', { items: ['worker'], finalizer: HOLD[0] });
  await succeeds(run.wait());
  await eventually(() => expect(deletions()).toHaveLength(6));
  const order = deletions();
  expect(sorted([order.slice(0, 3), order.slice(3, 5), order.slice(5)])).toEqual(sorted(stuck.waves));
  expect(await coppice.inventory('platform')).toEqual(['api', 'certificates', 'database', 'ingress', 'storage', 'web']);
  expect(await revisionsOf(cluster, 'platform', 'worker')).toEqual([]);
  expect(await revisionsOf(cluster, 'platform', 'web')).toEqual(['deployed']);
});

test.concurrent('releases in sub-installations three levels deep go in the order of their imports', async () => {
  const part = (name, imported, fields = {}) => {
    const imports = imported ? [imported] : [];
    const objects = [configMap('nested', name, {}, { uses: imported ? `\${{ imports.${imported} }}` : '' })];
    const nest = (level, inner) => ({
      name: level,
      imports,
      exports: { [name]: name },
      installation: { items: [inner] },
    });
    const leaf = release('nested', name, { objects, imports, exports: { [name]: `ConfigMap.${name}.metadata.uid` } });
    return { ...nest(name, nest('two', nest('three', leaf))), ...fields };
  };
  const optional = [{ name: 'db', optional: true }];
  const api = part('api', 'db', { imports: optional });
  const items = [part('db', undefined, { when: 'all' }), api, part('web', 'api', { when: 'all' })];
  const installation = { name: 'nested', parameters: { all: true }, items };
  await succeeds(coppice.apply(installation));
  const [db, middle, web] = ['db', 'api', 'web'].map((name) => configMap('nested', name));
  expect((await cluster.get(middle)).data.uses).toBe((await cluster.get(db)).metadata.uid);

  await cluster.setFinalizers(web, HOLD);
  const run = await coppice.start(installation, { set: { all: false } });
  await eventually(async () => expect(await isWhole(web)).toBe(false));
  expect(await isWhole(db)).toBe(true);
  await cluster.setFinalizers(web, []);
  expect((await succeeds(run.wait())).waves).toEqual([['web/two/three/web'], ['db/two/three/db']]);
  expect([await cluster.exists(db), (await cluster.get(middle)).data.uses]).toEqual([false, '']);
});

/** An installation whose one release auto-installs the chart with the CRD of `group`, and has a Widget. */
function widgetUser(group, name, autoInstall) {
  const annotations = { 'catalog.cattle.io/auto-install': 'crds=match' };
  const crds = chartText('crds', {}, { 'templates/crd.yaml': JSON.stringify(widgetCrd(group)) });
  const charts = { chartFiles: bundleOf(chartText('user', { annotations })), siblingCharts: { crds: bundleOf(crds) } };
  const objects = [widget(group, group, name)];
  return { name: `${group}-${name}`, items: [release(group, name, { objects, helm: { ...charts, autoInstall } })] };
}

test.concurrent('an auto-installed chart that two installations share goes with the option, after both', async () => {
  await Promise.all(['a', 'b'].map((name) => succeeds(coppice.apply(widgetUser('shared', name, 'remove')))));
  expect(await revisionsOf(cluster, 'shared', 'crds')).toEqual(['deployed']);

  expect((await succeeds(coppice.destroy('shared-a'))).released).toEqual(['crds']);
  expect(await isWhole(widget('shared', 'shared', 'b'))).toBe(true);

  const stranger = widget('shared', 'default', 'stranger');
  await cluster.apply(stranger);
  expect(await coppice.destroy('shared-b')).toMatchObject({
    state: 'incomplete',
    held: [{ item: 'crds', reason: expect.stringContaining('Widget/default/stranger') }],
  });
  await cluster.delete(stranger);
  await succeeds(coppice.destroy('shared-b'));
  expect([await cluster.exists(widgetCrd('shared')), await revisionsOf(cluster, 'shared', 'crds')]).toEqual([
    false,
    [],
  ]);
});

test.concurrent('by default an auto-installed chart stays, and the next installation only borrows it', async () => {
  await succeeds(coppice.apply(widgetUser('kept', 'a')));
  expect(await succeeds(coppice.destroy('kept-a'))).toMatchObject({ deleted: ['a'], abandoned: ['crds'] });
  await succeeds(coppice.apply(widgetUser('kept', 'b', 'remove')));
  expect(await succeeds(coppice.destroy('kept-b'))).toMatchObject({ deleted: ['b'], abandoned: ['crds'] });
  expect([await isWhole(widgetCrd('kept')), await revisionsOf(cluster, 'kept', 'crds')]).toEqual([true, ['deployed']]);
});

test.concurrent('a borrowed chart keeps its objects after an upgrade by hand', async () => {
  await succeeds(coppice.apply(widgetUser('lent', 'a')));
  await succeeds(coppice.destroy('lent-a'));
  const user = widgetUser('lent', 'b');
  user.items[0].helm.values.objects = [];
  await succeeds(coppice.apply(user));
  const files = chartText('crds', {}, { 'templates/crd.yaml': JSON.stringify(widgetCrd('lent')) });
  await helm('upgrade', 'crds', writeFiles(join(cluster.folder, 'lent'), files), '-n', 'lent');
  expect(await succeeds(coppice.apply(user, { allowMassDeletion: true }))).toMatchObject({ waves: [] });
  expect(await isWhole(widgetCrd('lent'))).toBe(true);
});

test.concurrent("a release's pre-delete hook finishes while the CRDs that it uses are there", async () => {
  const hook = hookPod('hooks', 'clean-up', 'pre-delete');
  const marker = widget('hooks', 'hooks', 'marker', {
    annotations: { 'helm.sh/hook': 'pre-delete', 'helm.sh/hook-delete-policy': 'hook-succeeded' },
  });
  const items = [
    release('hooks', 'crds', { objects: [widgetCrd('hooks')] }),
    release('hooks', 'controller', { objects: [configMap('hooks', 'controller'), hook, marker], dependsOn: ['crds'] }),
  ];
  await succeeds(coppice.apply({ name: 'hooks', items }));
  const run = await coppice.start({ name: 'hooks', items: [] });
  await eventually(async () => expect(await cluster.exists(hook)).toBe(true));
  expect(await revisionsOf(cluster, 'hooks', 'crds')).toEqual(['deployed']);
  await cluster.setStatus(hook, { phase: 'Succeeded' });
  expect(await succeeds(run.wait())).toMatchObject({ waves: [['controller'], ['crds']], held: [] });
  expect(await cluster.exists(widgetCrd('hooks'))).toBe(false);
});

test.concurrent("what a release needs is untouched until the release's Pods are gone", async () => {
  const labels = { app: 'client' };
  const pod = { containers: [{ name: 'main', image: 'none', envFrom: [{ configMapRef: { name: 'db' } }] }] };
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'pods', name: 'client' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels, finalizers: HOLD }, spec: pod } },
  };
  // No edge is declared: that the client reads db's ConfigMap is enough.
  const items = [release('pods', 'db'), release('pods', 'client', { objects: [deployment] })];
  const listed = async (path) => (await cluster.request('GET', path)).body.items;
  const pods = () => listed('/api/v1/namespaces/pods/pods');
  const installing = await coppice.start({ name: 'pods', items });
  await eventually(async () => expect(await pods()).toHaveLength(1));
  expect((await coppice.client.status('pods')).state).toBe('running');
  await cluster.markPodsReady('pods');
  await succeeds(installing.wait());
  expect((await coppice.plan({ name: 'pods', items: items.slice(1) })).held).toMatchObject([{ item: 'db' }]);

  const run = await coppice.start({ name: 'pods', items: [] }, { timeout: '20s', attempts: 1 });
  expect((await run.wait()).stuck).toMatchObject([
    { item: 'client/Deployment/pods/client', blocks: ['db'], reason: expect.stringContaining('its Pods') },
  ]);
  expect((await pods())[0].metadata.deletionTimestamp).toBeDefined();
  expect(await isWhole(configMap('pods', 'db'))).toBe(true);
  await cluster.setFinalizers({ apiVersion: 'v1', kind: 'Pod', ...(await pods())[0] }, []);
  await succeeds(run.wait({ throughWaits: true }));
  expect(await cluster.exists(configMap('pods', 'db'))).toBe(false);
});

test.concurrent('a release that is removed from a helmfile is uninstalled, and a foreign one is left', async () => {
  const folder = join(cluster.folder, 'helmfile');
  const read = (...names) => {
    const releases = names.map((name) => ({
      name,
      namespace: 'helmfile',
      chart: './any',
      values: [{ objects: [configMap('helmfile', name)] }],
    }));
    writeFiles(folder, { 'helmfile.yaml': JSON.stringify({ releases }) });
    return readInstallation([join(folder, 'helmfile.yaml')], { name: 'helmfile' });
  };
  const chart = writeFiles(join(folder, 'any'), chartText());
  await helm('install', 'r3', chart, '-n', 'helmfile', '--create-namespace');
  await succeeds(coppice.apply(await read('r1', 'r2')));
  expect((await succeeds(coppice.apply(await read('r1')))).deleted).toEqual(['r2']);
  expect((await coppice.apply(await read('r1', 'r3'))).problems).toMatchObject([
    { message: expect.stringContaining('--adopt') },
  ]);
  const revisions = await Promise.all(['r1', 'r2', 'r3'].map((name) => revisionsOf(cluster, 'helmfile', name)));
  expect(revisions).toEqual([['deployed'], [], ['deployed']]);
});

test.concurrent('a rollback installs a release again from the stored chart, in a Namespace that is an item', async () => {
  const folder = writeFiles(join(cluster.folder, 'rollback'), chartText());
  const item = (name, fields) => ({
    name,
    ...fields,
    helm: { chart: '.', namespace: 'rollback', values: { objects: [configMap('rollback', name)] } },
  });
  const space = { name: 'space', kubernetes: { objects: [namespace('rollback')] } };
  const items = [item('app', { dependsOn: ['db'] }), item('db'), space];
  writeFiles(folder, { 'file.json': JSON.stringify({ name: 'rollback', items }) });
  await succeeds(coppice.apply(await readInstallation([join(folder, 'file.json')])));
  rmSync(folder, { recursive: true });

  const [app, db] = [configMap('rollback', 'app'), configMap('rollback', 'db')];
  await cluster.setFinalizers(db, HOLD);
  const run = await coppice.start({ name: 'rollback', items: [] }, { timeout: '20s', attempts: 1 });
  expect(await run.wait()).toMatchObject({ state: 'stuck', waves: [['app'], ['db'], ['space/Namespace/rollback']] });
  expect(await cluster.exists(app)).toBe(false);
  await run.signal('rollback');
  await cluster.setFinalizers(db, []);
  expect(await run.wait({ throughWaits: true })).toMatchObject({ state: 'rolled-back' });
  expect([await isWhole(app), await isWhole(db)]).toEqual([true, true]);
});
