import { describe, test } from 'vitest';
import { readSnapshot } from '../../../src/store/index.js';
import { openConfiguredStore } from '../../../src/worker/open-store.js';
import { eventually } from '../../helpers/eventually.js';
import { bundleOf, chartText, configMap, revisionsOf, watchDeletions } from '../../helpers/helm.js';
import { site } from '../../helpers/helm-site.js';
import { annotated } from '../../helpers/kubernetes-objects.js';
import { cluster, coppice } from '../../helpers/servers.js';

/** Rewrites an installation as store formats 1 and 2 had it: a release is one record, which lists its objects. */
async function asOneRecord(installation, fields = {}) {
  const store = await openConfiguredStore({ home: coppice.home, databaseUrl: '' });
  const { records } = await readSnapshot(store.db, installation);
  const members = new Map(records.filter(({ memberOf }) => memberOf).map((member) => [member.key, member]));
  const put = records
    .filter(({ key }) => !members.has(key))
    .map((record) => {
      const edges = record.edges.filter(({ to }) => !members.has(to));
      const covers = [...members.values()]
        .filter(({ memberOf, role }) => memberOf === record.key && !role)
        .map(({ key }) => key);
      return { ...record, edges, ...(record.type === 'helm' && { covers, ...fields }) };
    });
  await store.write((tx) =>
    store.append(tx, { type: 'items.recorded', installation, change: { put, drop: [...members.keys()] } }),
  );
  await store.db.destroy();
}

/** `started` lists the Jobs that have started in a namespace. */
export function testEarlierFormats(started) {
  describe.concurrent('a release that is recorded as one thing', () => {
    test('gains members with no new revision, no new value and no second run of a Job', async (context) => {
      const { expect, its, x, y, chart, apply, plan, uidOf, existing } = await site('whole', context);
      const job = its.job('seed', { containers: [{ name: 'main', image: 'fine' }] });
      job.spec.ttlSecondsAfterFinished = 0;
      const random = {
        'templates/random.yaml':
          '{apiVersion: v1, kind: Secret, metadata: {name: random}, stringData: {word: "{{ randAlpha 9 }}"}}',
      };
      const items = (...objects) => [
        chart([job, ...objects], { helm: { chartFiles: bundleOf(chartText('any', {}, random)) } }),
      ];
      await apply(items(x, y), { noWait: false });
      await eventually(async () => expect(await existing(job)).toEqual([false]));
      const state = async () => [
        await uidOf(x),
        (await cluster.get(its.secret('random'))).data,
        await revisionsOf(cluster, 'whole', 'chart'),
        started('whole'),
      ];
      const before = await state();
      await asOneRecord('whole');
      expect(await plan(items(x, y))).toMatchObject({ create: [], update: [], waves: [], objects: [] });
      await apply(items(x, y), { noWait: false });
      expect(await state()).toEqual(before);
      expect((await apply(items(x))).deleted).toEqual(['chart/ConfigMap/whole/y']);
    });

    test('is deleted in the order of its objects and of those that need them, with what its hooks have left', async (context) => {
      const { expect, x, y, chart, plain, apply, destroy, existing } = await site('whole-order', context);
      const needing = (object, name) =>
        annotated(object, { 'config.kubernetes.io/depends-on': `/namespaces/whole-order/ConfigMap/${name}` });
      const hook = annotated(configMap('whole-order', 'hook'), { 'helm.sh/hook': 'pre-install' });
      const last = configMap('whole-order', 'last');
      await apply([chart([needing(x, 'y'), needing(y, 'last'), hook]), plain([last])]);
      await asOneRecord('whole-order', { state: 'deleting' });
      const deletions = await watchDeletions(cluster, 'whole-order');
      expect((await destroy()).waves).toEqual([['chart'], ['plain/ConfigMap/whole-order/last']]);
      await eventually(() => expect(deletions().filter((name) => name !== 'hook')).toEqual(['x', 'y', 'last']));
      expect([await existing(hook), await revisionsOf(cluster, 'whole-order', 'chart')]).toEqual([[false], []]);
    });
  });
}
