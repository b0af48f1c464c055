import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { helmProvider } from '../../../src/providers/helm/index.js';
import { startCluster } from '../../helpers/cluster.js';
import { eventually } from '../../helpers/eventually.js';
import {
  bundleOf,
  chartText,
  configMap,
  helm,
  helmEnvironment,
  hookPod,
  namespace,
  revisionsOf,
  serveCharts,
  widget,
  widgetCrd,
  writeFiles,
} from '../../helpers/helm.js';
import { childrenOf } from '../../helpers/processes.js';

const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };
const HOLD = { finalizers: ['example.test/hold'] };

let cluster: Awaited<ReturnType<typeof startCluster>>;
let chartFolder: string;

beforeAll(async () => {
  cluster = await startCluster();
  for (const [name, value] of Object.entries(helmEnvironment(cluster))) vi.stubEnv(name, value);
  chartFolder = writeFiles(join(cluster.folder, 'any'), chartText());
});

afterAll(async () => {
  await helmProvider.close();
  await cluster?.stop();
});

const plan = (specs, records = []) =>
  helmProvider.expand(
    Object.entries(specs).map(([path, spec]) => ({ path, type: 'helm', spec, specAt: [path], needs: [] })),
    {
      installation: 'test',
      offline: false,
      recorded: new Map(records.map((record) => [record.key, { ...record, type: 'helm' }])),
      specsOf: async (wanted) => wanted.map(({ spec }) => spec),
    },
  );

/** A release named like its namespace, stepped through as the engine does it. */
async function release(name, source = { chartFiles: bundleOf(chartText()) }) {
  if (!source.createNamespace) await cluster.apply(namespace(name));
  const { things, problems } = await plan({ [name]: { chart: 'any', namespace: name, ...source } });
  if (problems.length > 0) throw new Error(problems[0].message);
  const record = { ...things[0], covers: [], handle: undefined };
  const keep = ({ handle, covers }) =>
    Object.assign(record, structuredClone({ ...(handle && { handle }), ...(covers && { covers }) }));
  const step = ({ claimed = [], ...more } = {}) => ({
    ...record,
    installation: 'test',
    runId: 'run',
    signal: AbortSignal.timeout(150_000),
    deadline: Date.now() + 150_000,
    onLock() {},
    wait: true,
    save: async (found) => keep(found),
    claims: async (keys) => claimed.filter(({ key }) => keys.includes(key)),
    users: async () => [],
    ...more,
  });
  const self = {
    record,
    declare: (objects, values = {}) => Object.assign(record.spec, { values: { objects, ...values } }),
    async start(objects, options) {
      self.declare(objects, options?.values);
      const answer = await helmProvider.apply(step(options));
      keep(answer);
      return answer;
    },
    async poll(options) {
      const answer = await helmProvider.awaitReady(step(options));
      keep(answer);
      return answer;
    },
    async apply(objects, options) {
      let answer = await self.start(objects, options);
      while (answer.pending) answer = await sleep(100).then(() => self.poll(options));
      return answer;
    },
    deleteOnce: (options) => helmProvider.delete(step(options)),
    async delete(options) {
      let answer = await self.deleteOnce(options);
      while (answer.pending) answer = await sleep(100).then(() => self.deleteOnce(options));
      return answer;
    },
    observe: async () => (await helmProvider.observe([record]))[0].state,
    revisions: () => revisionsOf(cluster, name, name),
    byHand: (objects) =>
      helm('upgrade', '--install', name, chartFolder, '-n', name, `--set-json=objects=${JSON.stringify(objects)}`),
  };
  return self;
}

describe.concurrent('applying', () => {
  test("a name that two namespaces share is in the output only for the release's own", async ({ expect }) => {
    const app = await release('namesakes');
    const places = [
      ['namesakes', 'twin'],
      ['default', 'twin'],
      ['default', 'stranger'],
      ['kube-public', 'stranger'],
    ];
    const { output } = await app.apply(
      places.map((place) => configMap(...place)),
      { exported: true },
    );
    expect(Object.values(output.ConfigMap).map(({ metadata }) => [metadata.namespace, metadata.name])).toEqual([
      places[0],
    ]);
  });

  test('an unchanged release gets no new revision, and a changed or damaged one does', async ({ expect }) => {
    const app = await release('revisions');
    const [one, two] = [configMap('revisions', 'one', {}, { text: 'é😀' }), configMap('revisions', 'two')];
    expect(await app.observe()).toBe('absent');
    const { output } = await app.apply([one, two], { exported: true });
    expect(output.ConfigMap.one.data).toEqual(one.data);
    expect(await app.observe()).toBe('current');

    expect(await app.apply([one, two], { dirty: true })).toMatchObject({ unchanged: true, output: undefined });
    expect(await app.revisions()).toEqual(['deployed']);

    await cluster.delete(two);
    await cluster.patch(one, { data: { text: 'edited' } });
    expect(await app.observe()).toBe('drifted');
    await app.apply([one, two]);
    expect(await cluster.exists(two)).toBe(true);
    expect((await cluster.get(one)).data).toEqual(one.data);

    await app.apply(undefined);
    expect([app.record.covers, await app.revisions()]).toEqual([[], ['superseded', 'superseded', 'deployed']]);
  });

  test('a foreign release needs --adopt, and one that is as declared is adopted as it is', async ({ expect }) => {
    const app = await release('foreign');
    const objects = [configMap('foreign', 'one')];
    await app.byHand(objects);
    expect(await app.observe()).toBe('present');
    await expect(app.apply(objects)).rejects.toThrow(/Pass --adopt/);
    expect(await app.delete()).toEqual({ abandoned: 'release foreign/foreign was installed by something else' });

    await app.apply(objects, { adopt: true, adoptRequested: true });
    expect(await app.revisions()).toEqual(['deployed']);
    expect(await app.delete()).toBe('gone');
    expect([await cluster.exists(objects[0]), await app.revisions()]).toEqual([false, []]);

    await app.byHand(objects);
    expect(await app.delete()).toHaveProperty('abandoned');
    expect(await cluster.exists(objects[0])).toBe(true);
  });

  test('an upgrade deletes nothing, and reports what it has dropped', async ({ expect }) => {
    const app = await release('dropped');
    const old = configMap('dropped', 'old');
    await app.apply([old]);
    const { covers } = app.record;
    expect(await app.start([], { wait: false })).toMatchObject({ pending: undefined, covers: [], dropped: covers });
    expect((await cluster.get(old)).metadata.annotations).not.toHaveProperty(['helm.sh/resource-policy']);
  });

  test('an uninstall that would take away a CRD in use is held', async ({ expect }) => {
    const app = await release('crd');
    const [crd, operator, theirs] = [
      widgetCrd('crd'),
      configMap('crd', 'operator'),
      widget('crd', 'default', 'theirs'),
    ];
    await app.apply([crd, operator]);
    await eventually(() => cluster.apply(theirs));

    expect((await app.delete()).held).toMatch(/CustomResourceDefinition\/widgets.crd.test.*Widget\/default\/theirs/);
    expect([await cluster.exists(operator), await app.revisions()]).toEqual([true, ['deployed']]);

    await cluster.patch(crd, { metadata: KEEP });
    expect(await app.delete()).toBe('gone');
    expect([await cluster.exists(operator), await cluster.exists(theirs)]).toEqual([false, true]);
  });

  test('an uninstall deletes nothing that is kept, however its marker is spelt', async ({ expect }) => {
    const app = await release('spared');
    const crd = widgetCrd('spared');
    crd.metadata.annotations = { 'helm.sh/resource-policy': 'Keep' };
    const [listed, dropped] = [configMap('spared', 'listed'), configMap('spared', 'dropped')];
    const theirs = widget('spared', 'default', 'theirs');
    vi.stubEnv('COPPICE_KUBERNETES_KEEP', 'ConfigMap/spared/listed');
    await app.apply([crd, listed, dropped]);
    await eventually(() => cluster.apply(theirs));

    expect(await app.delete()).toBe('gone');
    expect(await Promise.all([crd, theirs, listed, dropped].map(cluster.exists))).toEqual([true, true, true, false]);
  });

  test('an object that something else claims stops an uninstall', async ({ expect }) => {
    const app = await release('claimed');
    const object = configMap('claimed', 'moved');
    await app.apply([object]);
    const claim = { key: app.record.covers[0], installation: 'other', item: 'settings', due: false };
    expect((await app.delete({ claimed: [claim] })).held).toMatch(/settings of installation other claims/);
    await cluster.patch(object, { metadata: { annotations: { 'meta.helm.sh/release-name': 'heir' } } });
    expect((await app.delete()).held).toMatch(/now belongs to release claimed\/heir/);
    await cluster.patch(object, { metadata: { annotations: { 'meta.helm.sh/release-name': 'claimed' } } });
    expect(await app.delete({ claimed: [{ ...claim, installation: 'test', due: true }] })).toBe('gone');
    expect(await cluster.exists(object)).toBe(false);
  });

  test('a release that a killed attempt left pending is recovered without uninstalling', async ({ expect }) => {
    const app = await release('killed');
    const [data, stray] = [configMap('killed', 'data'), configMap('killed', 'stray')];
    const hook = hookPod('killed', 'migrate', 'post-upgrade');
    await app.apply([data]);
    const { uid } = (await cluster.get(data)).metadata;

    const attempt = app.apply([data, stray, hook]).catch((error) => error);
    await eventually(async () => expect(await cluster.exists(hook)).toBe(true));
    const grandchildren = childrenOf(process.pid).flatMap(({ pid }) => childrenOf(pid));
    process.kill(grandchildren.find(({ command }) => command.includes('--namespace=killed')).pid, 'SIGKILL');
    expect(await attempt).toBeInstanceOf(Error);
    expect(await app.revisions()).toEqual(['deployed', 'pending-upgrade']);

    const record = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'killed', name: 'sh.helm.release.v1.killed.v2' },
    };
    const { labels } = (await cluster.get(record)).metadata;
    await cluster.patch(record, { metadata: { labels: { 'coppice.dev/applied': 'inherited.1' } } });
    await expect(app.apply([data], { dirty: true })).rejects.toThrow(/Coppice did not start it/);
    await cluster.patch(record, { metadata: { labels } });

    const { dropped } = await app.apply([{ ...data, data: { version: '2' } }], { dirty: true });
    expect(await app.revisions()).toEqual(['superseded', 'failed', 'deployed']);
    expect(await cluster.get(data)).toMatchObject({ metadata: { uid }, data: { version: '2' } });
    expect(dropped).toEqual([expect.stringMatching(/ConfigMap\/killed\/stray$/)]);
  });

  test('a chart may use the CRDs in its own crds/, and the plan says what its uninstall leaves', async ({ expect }) => {
    const chartFiles = bundleOf(chartText('any', {}, { 'crds/widget.yaml': JSON.stringify(widgetCrd('own')) }));
    const app = await release('own', { chartFiles, createNamespace: true });
    const [mine, kept] = [widget('own', 'own', 'mine'), configMap('own', 'kept', KEEP)];
    await app.apply([mine, kept]);
    expect((await plan({}, [app.record])).notes).toEqual([
      "own: uninstalling it leaves Namespace/own (made by createNamespace), ConfigMap/own/kept (kept), the CRDs in the chart's crds/ folder",
    ]);
    expect(await app.delete()).toBe('gone');
    expect([await cluster.exists(mine), await cluster.exists(kept)]).toEqual([false, true]);
  });

  test('secret values reach neither errors nor diffs', async ({ expect }) => {
    const fail =
      '{{ if .Values.fail }}{{ fail (printf "bad %s %s" .Values.password (b64enc .Values.password)) }}{{ end }}';
    const app = await release('secret', {
      chartFiles: bundleOf(chartText('any', {}, { 'templates/fail.yaml': fail })),
    });
    const objects = (text) => [
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { word: `hidden-${text}` } },
      configMap('secret', 'settings', {}, { colour: text, password: `hidden-too-${text}` }),
    ];
    await app.apply(objects('red'));
    app.declare(objects('blue'));
    const diff = await helmProvider.diff(app.record);
    expect(diff).toMatch(/- {2}colour: red[\s\S]*\+ {2}colour: blue/);
    expect(diff).toContain('Secret/secret/login');
    expect(diff).not.toMatch(/hidden|aGlkZGVu/);
    await expect(app.apply([], { values: { fail: true, password: 'hunter22' } })).rejects.toThrow(/bad \*\*\* \*\*\*$/);
  });
});

describe.concurrent('uninstalling', () => {
  test('the record outlives a finalizer, and a person can have that removed', async ({ expect }) => {
    const app = await release('final');
    const slow = configMap('final', 'slow', HOLD);
    await app.apply([slow]);
    for (const _ of [1, 2])
      expect((await app.deleteOnce()).pending).toMatch(/ConfigMap\/final\/slow.*example.test\/hold/);
    expect(await app.revisions()).toEqual(['deployed']);
    expect(await app.delete({ finalizer: 'example.test/hold' })).toBe('gone');
    expect([await cluster.exists(slow), await app.revisions()]).toEqual([false, []]);
  });

  test('objects are waited for although Helm has dropped its record', async ({ expect }) => {
    const app = await release('purged');
    const slow = configMap('purged', 'slow', HOLD);
    await app.apply([slow]);
    await helm('uninstall', 'purged', '-n', 'purged');
    expect(await app.observe()).toBe('absent');
    expect((await app.deleteOnce()).pending).toMatch(/example.test\/hold/);
    await cluster.setFinalizers(slow, []);
    expect(await app.deleteOnce()).toBe('gone');
  });

  test('a half-uninstalled release that is declared again comes back whole', async ({ expect }) => {
    const app = await release('back');
    const objects = [configMap('back', 'slow', HOLD), configMap('back', 'quick')];
    await app.apply(objects);
    await app.deleteOnce();
    expect((await app.start(objects, { dirty: true })).pending).toMatch(/slow.*terminating/);
    expect(await cluster.exists(objects[1])).toBe(true);
    await cluster.setFinalizers(objects[0], []);
    expect((await app.poll()).pending).toBeUndefined();
    expect((await cluster.get(objects[0])).metadata.deletionTimestamp).toBeUndefined();
  });

  test('a failed hook runs again, and one that has finished does not', async ({ expect }) => {
    const app = await release('hooked');
    const data = configMap('hooked', 'data');
    const [before, after] = [hookPod('hooked', 'before', 'pre-delete'), hookPod('hooked', 'after', 'post-delete')];
    const end = async (hook, phase) => {
      await eventually(async () => expect((await cluster.get(hook))?.status.phase).toBe('Pending'));
      await cluster.setStatus(hook, { phase });
    };
    await app.apply([data, before, after]);
    await Promise.all([
      expect(app.delete()).rejects.toThrow(/pre-delete hook Pod\/hooked\/before failed/),
      end(before, 'Failed'),
    ]);
    expect(await cluster.exists(data)).toBe(true);

    await eventually(async () => expect((await app.deleteOnce()).pending).toMatch(/before: it has not finished/));
    await end(before, 'Succeeded');
    await eventually(async () => expect((await app.deleteOnce()).pending).toMatch(/after: it has not finished/));
    await cluster.delete(before);

    expect((await Promise.all([app.delete(), end(after, 'Succeeded')]))[0]).toBe('gone');
    expect([await cluster.exists(before), await cluster.exists(data)]).toEqual([false, false]);
  });

  test('with its CRD gone, the rest of a release is deleted', async ({ expect }) => {
    const app = await release('nocrd');
    const [crd, rest] = [widgetCrd('nocrd'), configMap('nocrd', 'rest', HOLD)];
    await cluster.apply(crd);
    const isServed = async () => (await cluster.request('GET', '/apis/nocrd.test/v1')).code === 200;
    await eventually(async () => expect(await isServed()).toBe(true));
    await app.apply([rest, widget('nocrd', 'nocrd', 'one')]);
    await cluster.delete(crd);
    await eventually(async () => expect(await isServed()).toBe(false));

    expect((await app.deleteOnce()).pending).toMatch(/^ConfigMap\/nocrd\/rest[^;]*$/);
    expect(await app.revisions()).toHaveLength(1);
    await cluster.setFinalizers(rest, []);
    expect(await app.delete()).toBe('gone');
    expect(await app.revisions()).toEqual([]);
  });

  test("a release's Namespace holds it while a stranger's object is in there", async ({ expect }) => {
    const app = await release('space');
    const theirs = configMap('space-extra', 'theirs');
    await app.apply([namespace('space-extra'), configMap('space-extra', 'ours')]);
    await cluster.apply(theirs);
    expect((await app.delete()).held).toMatch(/also delete ConfigMap\/space-extra\/theirs\./);
    await cluster.delete(theirs);
    expect(await app.delete()).toBe('gone');
    expect(await cluster.exists(namespace('space-extra'))).toBe(false);
  });

  test('neither Forbidden nor an answer from another cluster is gone', async ({ expect }) => {
    const app = await release('denied');
    await app.apply([configMap('denied', 'one')]);
    const { spec } = app.record;
    await expect(app.deleteOnce({ spec: { ...spec, context: 'limited' } })).rejects.toThrow(/forbidden/);
    await expect(app.deleteOnce({ spec: { ...spec, cluster: 'elsewhere' } })).rejects.toThrow(/another cluster/);
    expect(await app.revisions()).toEqual(['deployed']);
  });
});

describe.concurrent('remote charts', () => {
  async function publish(name) {
    const charts = [
      [name, { annotations: { 'catalog.cattle.io/auto-install': `${name}-crd=match` } }],
      [`${name}-crd`, {}],
    ].map(async ([name, metadata]) => {
      await helm('package', writeFiles(join(cluster.folder, name), chartText(name, metadata)), '-d', cluster.folder);
      return { name, version: '1.0.0', archive: readFileSync(join(cluster.folder, `${name}-1.0.0.tgz`)) };
    });
    return serveCharts(await Promise.all(charts));
  }

  test.for([
    ['repository', ({ url }) => ({ chart: 'repository', repo: url })],
    ['registry', ({ registry }) => ({ chart: `${registry}/registry`, plainHttp: true })],
  ])(
    'a chart from a %s is stored, with the one that it auto-installs',
    async ([name, sourceAt], { expect, onTestFinished }) => {
      const server = await publish(name);
      onTestFinished(server.close);
      const spec = { ...sourceAt(server), version: '1.0.0', namespace: name };
      const { things } = await plan({ [name]: spec });
      expect(things.map((thing) => thing.name)).toEqual([name, `${name}-crd`]);
      const { problems } = await plan({ [name]: { ...spec, version: '2.0.0' } });
      expect(problems[0].message).toMatch(/helm pull failed.*2\.0\.0/);

      const app = await release(name, spec);
      server.close();
      expect((await plan({ [name]: spec }, things)).things).toEqual(things);
      await app.apply([configMap(name, 'one')]);
      expect(await cluster.exists(configMap(name, 'one'))).toBe(true);
    },
  );
});
