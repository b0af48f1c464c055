import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { readSnapshot } from '../../../src/store/index.js';
import { openConfiguredStore } from '../../../src/worker/open-store.js';
import { eventually } from '../../helpers/eventually.js';
import {
  bundleOf,
  chartText,
  configMap,
  helm,
  hookPod,
  revisionsOf,
  serveCharts,
  writeFiles,
} from '../../helpers/helm.js';
import { byHand, site } from '../../helpers/helm-site.js';
import { startJobController } from '../../helpers/job-controller.js';
import { cluster, coppice, useServers } from '../../helpers/servers.js';
import { testEarlierFormats } from './earlier-formats.js';
import { testHooks } from './release-hooks.js';
import { testUninstalling } from './release-uninstall.js';

useServers();
let jobs;
beforeAll(() => {
  jobs = startJobController(cluster);
});
afterAll(() => jobs?.stop());

const withFiles = (files, more = {}) => ({ helm: { chartFiles: bundleOf(chartText('any', {}, files)), ...more } });
const RANDOM = {
  'templates/random.yaml':
    '{apiVersion: v1, kind: Secret, metadata: {name: random}, stringData: {word: "{{ randAlpha 24 }}"}}',
};
const FAILING = { name: 'failing', dependsOn: ['chart'], command: { apply: ['false'], delete: ['true'] } };

describe.concurrent('applying', () => {
  test("a name that two namespaces share is in the output only for the release's own", async (context) => {
    const { expect, chart, apply } = await site('namesakes', context);
    const places = [
      ['namesakes', 'twin'],
      ['default', 'twin'],
      ['default', 'stranger'],
      ['kube-public', 'stranger'],
    ];
    const user = chart([configMap('namesakes', 'user', {}, { from: '${{ imports.twin }}' })], {
      name: 'user',
      imports: ['twin'],
    });
    const items = (path) => [
      chart(
        places.map((place) => configMap(...place)),
        { exports: { twin: path } },
      ),
      user,
    ];
    await apply(items('ConfigMap.twin.metadata.namespace'));
    expect((await cluster.get(configMap('namesakes', 'user'))).data).toEqual({ from: 'namesakes' });
    expect((await apply(items('ConfigMap.stranger.metadata.namespace'), {}, 'failed')).failed[0].reason).toContain(
      'has no value',
    );
  });

  test('only a changed release gets a new revision, and its objects follow each change of content', async (context) => {
    const { expect, chart, apply, plan, existing } = await site('revisions', context);
    const [one, two] = [configMap('revisions', 'one', {}, { text: 'é😀' }), configMap('revisions', 'two')];
    await apply([chart([one, two])]);
    expect(await plan([chart([one, two])])).toMatchObject({ update: [], unchanged: 1 });
    await cluster.delete(two);
    await cluster.patch(one, { data: { text: 'edited' } });
    expect((await apply([chart([one, two])])).drifted).toEqual(['chart']);
    expect([await existing(two), (await cluster.get(one)).data]).toEqual([[true], one.data]);
    expect(await revisionsOf(cluster, 'revisions', 'chart')).toEqual(['deployed']);
    const { objects } = await apply([chart([{ ...one, data: { other: 'new' } }, two])]);
    expect(objects).toEqual([{ item: 'chart', object: 'ConfigMap/revisions/one', change: 'update' }]);
    expect([(await cluster.get(one)).data, await revisionsOf(cluster, 'revisions', 'chart')]).toEqual([
      { other: 'new' },
      ['superseded', 'deployed'],
    ]);
  });

  test('a generated value outlives a repair and a retry, comes back in a rollback, and is not in the store', async (context) => {
    const { expect, its, x, y, chart, apply } = await site('generated', context);
    const word = async () => atob((await cluster.get(its.secret('random'))).data.word);
    const gate = hookPod('generated', 'gate', 'post-install');
    const items = (...objects) => [chart([gate, ...objects], withFiles(RANDOM))];
    const end = (phase) =>
      eventually(async () => {
        expect((await cluster.get(gate)).status.phase).toBe('Pending');
        await cluster.setStatus(gate, { phase });
      });
    await Promise.all([apply(items(x), {}, 'failed'), end('Failed')]);
    const first = await word();
    expect(await revisionsOf(cluster, 'generated', 'chart')).toEqual(['failed']);
    await Promise.all([apply(items(x)), end('Succeeded')]);
    await cluster.delete(x);
    await apply(items(x));
    expect([await word(), await revisionsOf(cluster, 'generated', 'chart')]).toEqual([first, ['deployed']]);
    await apply([...items(y), FAILING], { onFailure: 'rollback' }, 'rolled-back');
    expect(await word()).toBe(first);
    await apply(items(y));
    const second = await word();
    expect(second).not.toBe(first);
    expect((await (await coppice.client.rollback('generated')).wait()).state).toBe('rolled-back');
    expect(await word()).toBe(first);

    const store = await openConfiguredStore({ home: coppice.home, databaseUrl: '' });
    context.onTestFinished(() => store.db.destroy());
    const { records } = await readSnapshot(store.db, 'generated');
    const stored = JSON.stringify([
      records,
      ...(
        await store.blobs.getAll(
          store.db,
          records.map(({ spec }) => spec),
        )
      ).values(),
    ]);
    expect(stored).toContain('random');
    for (const secret of [first, second].flatMap((each) => [each, btoa(each)])) expect(stored).not.toContain(secret);
  });

  test('a foreign release needs --adopt, and one that is as declared is adopted as it is', async (context) => {
    const { expect, x, chart, apply, destroy, existing } = await site('foreign', context);
    await byHand('foreign', [x]);
    expect((await apply([chart([x])], {}, 'failed')).problems).toMatchObject([{ code: 'needs-adopt' }]);
    expect((await apply([chart([x])], { adopt: true })).adopt).toEqual(['chart']);
    expect(await revisionsOf(cluster, 'foreign', 'chart')).toEqual(['deployed']);
    await destroy();
    expect([await existing(x), await revisionsOf(cluster, 'foreign', 'chart')]).toEqual([[false], []]);
  });

  test('what an adopted release, or an upgrade by hand, has beyond the declaration is an orphan', async (context) => {
    const { expect, x, y, chart, apply, destroy, existing } = await site('surplus', context);
    await byHand('surplus', [x, y]);
    expect((await apply([chart([x])], { adopt: true })).deleted).toEqual(['chart/ConfigMap/surplus/y']);
    await byHand('surplus', [{ ...x, data: { by: 'hand' } }, y]);
    expect((await apply([chart([x])])).deleted).toEqual(['chart/ConfigMap/surplus/y']);
    expect((await cluster.get(x)).data).toBeUndefined();
    await byHand('surplus', [x, y]);
    await destroy();
    expect(await existing(x, y)).toEqual([false, false]);
  });

  test('a cancelled upgrade leaves a failed revision, and one that is pending for someone else is not touched', async (context) => {
    const { expect, x, y, chart, start, apply, existing, uidOf } = await site('pending', context);
    const hook = hookPod('pending', 'migrate', 'post-upgrade');
    await apply([chart([x])]);
    const uid = await uidOf(x);
    const run = await start([chart([x, y, hook])]);
    await eventually(async () => expect(await existing(hook)).toEqual([true]));
    expect(await revisionsOf(cluster, 'pending', 'chart')).toEqual(['deployed', 'pending-upgrade']);
    await run.cancel();
    await run.wait();
    expect(await revisionsOf(cluster, 'pending', 'chart')).toEqual(['deployed', 'failed']);

    const record = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'pending', name: 'sh.helm.release.v1.chart.v2' },
    };
    const { labels } = (await cluster.get(record)).metadata;
    await cluster.patch(record, {
      metadata: { labels: { 'coppice.dev/applied': 'inherited.1', status: 'pending-upgrade' } },
    });
    const next = [chart([{ ...x, data: { version: '2' } }])];
    expect((await apply(next, {}, 'failed')).failed[0].reason).toContain('Coppice did not start it');
    await cluster.patch(record, { metadata: { labels } });
    await apply(next);
    expect(await revisionsOf(cluster, 'pending', 'chart')).toEqual(['superseded', 'failed', 'deployed']);
    expect([await cluster.get(x), await existing(y, hook)]).toMatchObject([
      { metadata: { uid }, data: { version: '2' } },
      [false, false],
    ]);
  });

  test('secret values reach neither errors nor diffs', async (context) => {
    const { expect, its, chart, apply, plan } = await site('secret', context);
    const fail =
      '{{ if .Values.fail }}{{ fail (printf "bad %s %s" .Values.password (b64enc .Values.password)) }}{{ end }}';
    const objects = (text) => [
      its.secret('login', { word: `hidden-${text}` }),
      configMap('secret', 'settings', {}, { colour: text, password: `hidden-too-${text}` }),
    ];
    await apply([chart(objects('red'))]);
    const diff = (await plan([chart(objects('blue'))], { diff: true })).diffs.map(({ diff }) => diff).join();
    expect(diff).toMatch(/- {2}colour: red[\s\S]*\+ {2}colour: blue/);
    expect(diff).toContain('Secret/secret/login');
    expect(diff).not.toMatch(/hidden|aGlkZGVu/);
    const failing = chart(
      [],
      withFiles({ 'templates/fail.yaml': fail }, { values: { fail: true, password: 'hunter22' } }),
    );
    const report = JSON.stringify(await apply([failing], {}, 'failed'));
    expect([report.includes('bad *** ***'), report.includes('hunter22')]).toEqual([true, false]);
  });

  test('a record that cannot fit is refused before anything changes, and crds/ does not count', async (context) => {
    const { expect, x, chart, apply, existing } = await site('large', context);
    const noise = randomBytes(900_000).toString('base64');
    const { problems } = await apply([chart([x], withFiles({ 'files/noise': noise }))], {}, 'failed');
    expect([problems[0].message, await existing(x)]).toEqual([
      expect.stringContaining('a Secret holds 1 MiB'),
      [false],
    ]);
    const printed = `---\n# Source: other/templates/a.yaml\n# ${noise}\n${JSON.stringify(configMap('large', 'from-crds'))}`;
    await apply([chart([x], withFiles({ 'crds/printed.yaml': printed }))]);
    expect(await existing(x, configMap('large', 'from-crds'))).toEqual([true, true]);
  });

  test("keeps Helm's record in storageNamespace, and at most ten revisions of it", async (context) => {
    const { expect, x, chart, apply, destroy } = await site('stored', context);
    await site('stored-records', context);
    for (let version = 1; version <= 11; version++) {
      await apply([
        chart([{ ...x, data: { version: `${version}` } }], { helm: { storageNamespace: 'stored-records' } }),
      ]);
    }
    expect((await revisionsOf(cluster, 'stored-records', 'chart')).length).toBe(10);
    expect(await revisionsOf(cluster, 'stored', 'chart')).toEqual([]);
    await destroy();
    expect(await revisionsOf(cluster, 'stored-records', 'chart')).toEqual([]);
  });

  test('two items cannot render one object', async (context) => {
    const { expect, x, chart, plain, apply } = await site('twice', context);
    const { problems } = await apply([plain([x]), chart([x])], {}, 'failed');
    expect(problems).toMatchObject([{ message: expect.stringContaining('declared again as chart/ConfigMap/twice/x') }]);
  });

  test.for(['plain', 'chart'])(
    'a release fails if an import makes it render what a %s item has',
    async (kind, context) => {
      const name = `late-twice-${kind}`;
      const its = await site(name, context);
      const { expect, x, chart, apply, uidOf } = its;
      const source = (value) => configMap(name, 'source', {}, { value });
      const items = (value) => [
        its[kind]([x, source(value)], { name: 'first', exports: { name: 'ConfigMap.source.data.value' } }),
        chart([configMap(name, '${{ imports.name }}', {}, { of: 'chart' })], { imports: ['name'] }),
      ];
      await apply(items('y'));
      const uid = await uidOf(x);
      const { failed } = await apply(items('x'), {}, 'failed');
      const reason = `first/ConfigMap/${name}/x: it is declared again as chart/ConfigMap/${name}/x; remove one of the two`;
      expect(failed).toMatchObject([{ item: 'chart', reason }]);
      expect((await cluster.get(x)).data?.of).toBeUndefined();
      await apply(items('x'), {}, 'failed');
      await apply(items('y'));
      expect(await uidOf(x)).toBe(uid);
    },
  );
});

describe.concurrent('remote charts', () => {
  async function publish(name) {
    const charts = [
      [name, '1.0.0', { annotations: { 'catalog.cattle.io/auto-install': `${name}-crd=1.0.0` } }],
      [name, '2.0.0', {}],
      [`${name}-crd`, '1.0.0', {}],
    ].map(async ([name, version, metadata]) => {
      const template = { 'templates/version.yaml': JSON.stringify(configMap(undefined, name, {}, { version })) };
      await helm(
        'package',
        writeFiles(join(cluster.folder, name, version), chartText(name, { ...metadata, version }, template)),
        '-d',
        cluster.folder,
      );
      return { name, version, archive: readFileSync(join(cluster.folder, `${name}-${version}.tgz`)) };
    });
    return serveCharts(await Promise.all(charts));
  }

  test.for([
    ['repository', ({ url }) => ({ chart: 'repository', repo: url })],
    ['registry', ({ registry }) => ({ chart: `${registry}/registry`, plainHttp: true })],
  ])(
    'a chart from a %s is stored, with the one that it auto-installs, so a rollback needs no server',
    async ([name, sourceAt], context) => {
      const { expect, apply, plan } = await site(name, context);
      const server = await publish(name);
      context.onTestFinished(server.close);
      const items = (version) => [{ name, helm: { ...sourceAt(server), version, namespace: name } }];
      expect((await apply(items('1.0.0'))).create).toEqual([name, `${name}-crd`]);
      expect((await apply(items('3.0.0'), {}, 'failed')).problems[0].message).toMatch(/helm pull failed.*3\.0\.0/);
      await apply(items('2.0.0'));
      server.close();
      expect((await plan(items('2.0.0'))).update).toEqual([]);
      expect((await (await coppice.client.rollback(name)).wait()).state).toBe('rolled-back');
      expect((await cluster.get(configMap(name, name))).data).toEqual({ version: '1.0.0' });
    },
  );
});

testUninstalling();
testHooks((namespace) => jobs.started(namespace));
testEarlierFormats((namespace) => jobs.started(namespace));
