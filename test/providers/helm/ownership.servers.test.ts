import { describe, test, vi } from 'vitest';
import {
  bundleOf,
  chartText,
  configMap,
  hookPod,
  namespace,
  revisionsOf,
  widget,
  widgetCrd,
} from '../../helpers/helm.js';
import { byHand, site } from '../../helpers/helm-site.js';
import { annotated, mounting, objectsIn } from '../../helpers/kubernetes-objects.js';
import { cluster, coppice, useServers } from '../../helpers/servers.js';

const FAILING = { name: 'failing', dependsOn: ['chart'], command: { apply: ['false'], delete: ['true'] } };

useServers();

describe.concurrent('what a release refers to', () => {
  test('is held by a release that is new or has changed', async (context) => {
    const { expect, x, y, user, chart, plain, apply, existing } = await site('refers', context);
    const held = [
      {
        item: 'plain/ConfigMap/refers/x',
        reason: expect.stringContaining('chart/Deployment/refers/user still depends on it'),
      },
    ];
    await apply([plain([x])]);
    expect((await apply([chart([user])])).held).toEqual(held);
    expect((await apply([chart([user, y])])).held).toEqual(held);
    expect(await existing(x)).toEqual([true]);
    expect((await apply([chart([y])])).held).toEqual([]);
    expect(await existing(x)).toEqual([false]);
  });

  test('includes a CRD in the crds/ folder of a new release with imports', async (context) => {
    const { expect, x, chart, plain, apply, existing } = await site('folder', context);
    const crd = widgetCrd('folder');
    const exports = { name: 'ConfigMap.x.metadata.name' };
    const helm = { chartFiles: bundleOf(chartText('any', {}, { 'crds/widget.json': JSON.stringify(crd) })) };
    const user = chart([configMap('folder', 'for-${{ imports.name }}')], { imports: ['name'], helm });
    await apply([plain([x, crd])]);
    expect((await apply([plain([x], { exports }), user])).held).toEqual([
      { item: 'plain/CustomResourceDefinition/widgets.folder.test', reason: expect.stringContaining('crds/') },
    ]);
    expect(await existing(crd)).toEqual([true]);
  });

  test('can be renamed where the release imports its name', async (context) => {
    const { expect, x, y, chart, apply, existing } = await site('imports', context);
    const user = objectsIn('imports').deployment('user', mounting('${{ imports.name }}'), 0);
    const using = (object) => [
      chart([object], { exports: { name: `ConfigMap.${object.metadata.name}.metadata.name` } }),
      chart([user], { name: 'user', imports: ['name'] }),
    ];
    await apply(using(x));
    await apply(using(y));
    expect(await existing(x, y)).toEqual([false, true]);
    expect(JSON.stringify((await cluster.get(user)).spec)).toContain('"configMap":{"name":"y"');
  });

  test('is held by a release that is held itself', async (context) => {
    const { expect, x, user, chart, plain, apply, existing } = await site('protected', context);
    await apply([plain([x]), chart([user], { onOrphan: 'protect' })]);
    expect((await apply([])).held.map(({ item }) => item)).toEqual(['chart', 'plain/ConfigMap/protected/x']);
    expect(await existing(x, user)).toEqual([true, true]);
  });

  test('is held after its chart has dropped it, while a declared object refers to it', async (context) => {
    const { expect, x, y, user, chart, plain, apply, existing } = await site('drops', context);
    await apply([chart([x, y]), plain([user])]);
    const { held } = await apply([chart([y]), plain([user])]);
    const reason = expect.stringContaining('plain/Deployment/drops/user still depends on it');
    expect(held).toEqual([{ item: 'chart/ConfigMap/drops/x', reason }]);
    expect(await existing(x)).toEqual([true]);
    await apply([chart([x, y]), plain([user], { onOrphan: 'protect' })]);
    expect((await apply([chart([y])])).held).toHaveLength(2);
    expect(await existing(x)).toEqual([true]);
    await apply([chart([y]), plain([objectsIn('drops').deployment('user', {}, 0)])]);
    expect(await existing(x)).toEqual([false]);
  });
});

describe.concurrent('what a release has adopted', () => {
  test('stays after a rollback, also where the chart cannot be rendered before its CRDs exist', async (context) => {
    const { expect, x, chart, apply, existing } = await site('unseen', context);
    await cluster.apply(x);
    const files = chartText('any', {}, { 'crds/widget.json': JSON.stringify(widgetCrd('unseen.test')) });
    const own = widget('unseen.test', 'unseen', 'own');
    const items = [chart([x, own], { helm: { chartFiles: bundleOf(files) } }), FAILING];
    const { reason } = await apply(items, { adopt: true, onFailure: 'rollback' }, 'rolled-back');
    expect(reason).toContain('could not apply failing');
    expect(await existing(x, own)).toEqual([true, false]);
  });

  test('from another item goes back to it in a rollback', async (context) => {
    const { expect, x, chart, plain, apply, existing } = await site('returned', context);
    await apply([plain([x])]);
    const { rollback } = await apply([chart([x]), FAILING], { adopt: true, onFailure: 'rollback' }, 'rolled-back');
    expect(rollback.notRestored).toEqual([]);
    expect(await coppice.inventory('returned')).toEqual(['plain/ConfigMap/returned/x']);
    expect(await existing(x)).toEqual([true]);
  });

  test.for(['install', 'upgrade'])('stays when the %s is rolled back', async (step, context) => {
    const { expect, x, y, chart, apply, existing } = await site(`undone-${step}`, context);
    await cluster.apply(x);
    if (step === 'upgrade') await apply([chart([y])]);
    await apply([chart([x, y]), FAILING], { adopt: true, onFailure: 'rollback' }, 'rolled-back');
    expect(await existing(x, y)).toEqual([true, step === 'upgrade']);
  });

  test('stays if the release is given up before its adoption has begun', async (context) => {
    const { expect, x, y, chart, apply, existing } = await site('given-up', context);
    await byHand('given-up', [x, y]);
    await apply([{ ...FAILING, dependsOn: [] }, chart([y], { dependsOn: ['failing'] })], { adopt: true }, 'failed');
    expect((await apply([], { allowMassDeletion: true })).abandoned).toContain('chart/ConfigMap/given-up/x');
    expect(await existing(x, y)).toEqual([true, true]);
  });

  test('goes with it, except for a Namespace', async (context) => {
    const { expect, x, chart, apply, destroy, existing } = await site('adopts', context);
    const lent = namespace('lent');
    await Promise.all([cluster.apply(x), cluster.apply(lent)]);
    await apply([chart([x, lent])], { adopt: true });
    expect((await destroy()).notes.join()).toContain('chart/Namespace/lent is left in place');
    expect(await existing(x)).toEqual([false]);
    expect((await cluster.get(lent)).metadata.deletionTimestamp).toBeUndefined();
  });
});

describe.concurrent('an object that two orphans have', () => {
  test('goes although the release failed before it took it over', async (context) => {
    const { expect, x, chart, plain, apply, destroy, existing } = await site('unfinished', context);
    await apply([plain([x])]);
    const invalidHook = { ...hookPod('unfinished', 'before', 'pre-install'), spec: { containers: [] } };
    await apply([chart([x, invalidHook])], { adopt: true }, 'failed');
    await destroy();
    expect(await existing(x)).toEqual([false]);
  });

  test.for(['abandon', 'delete'])(
    'follows the item that took it over, with onOrphan: %s',
    async (onOrphan, context) => {
      const { expect, x, y, chart, plain, apply, destroy, existing } = await site(`taken-${onOrphan}`, context);
      await apply([chart([x, y])]);
      expect((await apply([plain([x], { onOrphan })], { adopt: true })).deleted).toEqual(['chart']);
      await destroy();
      expect(await existing(x, y)).toEqual([onOrphan === 'abandon', false]);
    },
  );

  test('goes with the release that took it over', async (context) => {
    const { expect, x, y, chart, apply, destroy, existing } = await site('renamed', context);
    const made = namespace('made-by-chart');
    await apply([chart([x, y, made])]);
    await apply([chart([x, made], { name: 'successor' })], { adopt: true });
    await destroy();
    expect(await existing(x, y, made)).toEqual([false, false, false]);
    expect(await revisionsOf(cluster, 'renamed', 'chart')).toEqual([]);
  });
});

describe.concurrent('a Namespace that moves from a chart into manifests', () => {
  test('is deleted with its new item, if the chart had created it', async (context) => {
    const { expect, x, chart, plain, apply, uidOf, existing } = await site('handed', context);
    const made = namespace('handed-made');
    await apply([chart([x, made])]);
    const uid = await uidOf(made);
    await apply([chart([x]), plain([made])]);
    expect(await uidOf(made)).toBe(uid);
    expect((await apply([chart([x])])).deleted).toEqual(['plain/Namespace/handed-made']);
    expect(await existing(made)).toEqual([false]);
  });

  test.for(['at-once', 'after-a-failure'])('stays if it existed before the chart: %s', async (when, context) => {
    const { expect, x, chart, plain, apply, destroy, existing } = await site(when, context);
    const found = namespace(`${when}-found`);
    await cluster.apply(found);
    await apply([chart([x, found])], { adopt: true });
    if (when === 'after-a-failure') await apply([chart([x]), FAILING], {}, 'failed');
    await apply([chart([x]), plain([found])]);
    await destroy();
    expect(await existing(x, found)).toEqual([false, true]);
  });
});

test('a release needs --adopt for an object that manifests only used under the policy fallback', async (context) => {
  const { expect, x, y, chart, plain, apply, existing } = await site('fallback', context);
  await cluster.apply(x);
  await apply([plain([annotated(x, { 'coppice/policy': 'fallback' })])]);
  expect((await apply([chart([x, y])], {}, 'failed')).failed).toEqual([
    { item: 'chart', reason: expect.stringContaining('Pass --adopt') },
  ]);
  await coppice.destroy('fallback');
  expect(await existing(x)).toEqual([true]);
});

test.for(['pre-install', 'pre-upgrade'])(
  'an object that a chart turns into a %s hook keeps its uid, and goes with the release',
  async (phase, context) => {
    const { expect, x, y, chart, apply, destroy, existing, uidOf } = await site(`turned-${phase}`, context);
    await apply([chart([x, y])]);
    const uid = await uidOf(x);
    const { deleted } = await apply([chart([annotated(x, { 'helm.sh/hook': phase }), y])]);
    expect([deleted, await uidOf(x)]).toEqual([[], uid]);
    await destroy();
    expect(await existing(x, y)).toEqual([false, false]);
  },
);

test("a secret parameter is masked in the server's refusal of a release's object", async (context) => {
  const { expect, chart } = await site('licensed', context);
  const items = [chart([configMap('licensed', 'x', { labels: { plan: '${{ parameters.token }}' } })])];
  const installation = { name: 'licensed', parameters: { token: 'not a label' }, items };
  const text = JSON.stringify(await coppice.apply(installation, { attempts: 1 }));
  expect(text).toContain('Invalid value');
  expect(text).not.toContain('not a label');
});

test('a plan renders a release with its secrets, and does not show them', async (context) => {
  const { expect, x, chart, plan } = await site('secret', context);
  vi.stubEnv('COPPICE_SECRET_WORD', 'open-sesame');
  const using = (template) => {
    const chartFiles = bundleOf(chartText('any', {}, { 'templates/word.yaml': template }));
    return [chart([], { helm: { chartFiles, values: { word: '${{ secrets.WORD }}' } } })];
  };
  const options = { scope: { secrets: ['WORD'] } };
  const { objects } = await plan(using(`{{ if eq (len .Values.word) 11 }}${JSON.stringify(x)}{{ end }}`), options);
  expect(objects).toEqual([{ item: 'chart', object: 'ConfigMap/secret/x', change: 'create' }]);
  const report = JSON.stringify(await plan(using('{{ fail (print "wrong word " .Values.word) }}'), options));
  expect(report).toContain('wrong word ***');
  expect(report).not.toContain('open-sesame');
});
