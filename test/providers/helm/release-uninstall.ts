import { describe, test, vi } from 'vitest';
import { eventually } from '../../helpers/eventually.js';
import {
  bundleOf,
  chartText,
  configMap,
  helm,
  hookPod,
  namespace,
  revisionsOf,
  widget,
  widgetCrd,
} from '../../helpers/helm.js';
import { byHand, site } from '../../helpers/helm-site.js';
import { annotated, mounting } from '../../helpers/kubernetes-objects.js';
import { cluster, coppice } from '../../helpers/servers.js';

const HOLD = ['example.test/hold'];
const KEEP = { 'helm.sh/resource-policy': 'keep' };
const SOON = { timeout: '5s', attempts: 1 };

export function testUninstalling() {
  describe.concurrent('an uninstall', () => {
    test('that would take away a CRD in use is held, with nothing changed', async (context) => {
      const { expect, x, chart, apply, destroy, existing } = await site('crd', context);
      const [crd, theirs] = [widgetCrd('crd'), widget('crd', 'default', 'theirs')];
      await apply([chart([crd, x])]);
      await eventually(() => cluster.apply(theirs));
      expect((await destroy('incomplete')).held).toEqual([
        {
          item: 'chart',
          reason: expect.stringMatching(/CustomResourceDefinition\/widgets.crd.test.*Widget\/default\/theirs/),
        },
      ]);
      expect([await existing(x), await revisionsOf(cluster, 'crd', 'chart')]).toEqual([[true], ['deployed']]);
      await cluster.patch(crd, { metadata: { annotations: KEEP } });
      await destroy();
      expect(await existing(x, theirs)).toEqual([false, true]);
    });

    test("is held while a stranger's object is in its Namespace", async (context) => {
      const { expect, chart, apply, destroy, existing } = await site('space', context);
      const [extra, theirs] = [namespace('space-extra'), configMap('space-extra', 'theirs')];
      await apply([chart([extra, configMap('space-extra', 'ours')])]);
      await cluster.apply(theirs);
      expect((await destroy('incomplete')).held[0].reason).toMatch(/also delete ConfigMap\/space-extra\/theirs$/);
      await cluster.delete(theirs);
      await destroy();
      expect(await existing(extra)).toEqual([false]);
    });

    test('deletes the Namespace of its own record last, and says what it leaves of crds/', async (context) => {
      const { expect, chart, apply, destroy, existing } = await site('own', context);
      const [space, mine] = [namespace('own-made'), widget('own', 'own-made', 'mine')];
      const chartFiles = bundleOf(chartText('any', {}, { 'crds/widget.yaml': JSON.stringify(widgetCrd('own')) }));
      await apply([chart([space, mine], { helm: { chartFiles, namespace: 'own-made', createNamespace: false } })]);
      expect((await destroy()).leaves).toEqual([
        {
          item: `CustomResourceDefinition/${widgetCrd('own').metadata.name}`,
          reason: 'it is in the crds/ folder of chart',
        },
      ]);
      expect(await existing(space, widgetCrd('own'))).toEqual([false, true]);
    });

    test("leaves what any tool's keep marker is on, in the chart or live, and names it", async (context) => {
      const { expect, chart, apply, destroy, existing } = await site('spared', context);
      const markers = [
        { 'helm.sh/resource-policy': 'Keep' },
        { 'argocd.argoproj.io/sync-options': 'Delete=false' },
        { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
        { 'kapp.k14s.io/delete-strategy': 'orphan' },
      ];
      const inChart = markers.map((annotations, index) => configMap('spared', `chart-${index}`, { annotations }));
      const live = markers.map((_, index) => configMap('spared', `live-${index}`));
      const [listed, dropped] = [configMap('spared', 'listed'), configMap('spared', 'dropped')];
      vi.stubEnv('COPPICE_KUBERNETES_KEEP', 'ConfigMap/spared/listed');
      await apply([chart([...inChart, ...live, listed, dropped])]);
      for (const [index, annotations] of markers.entries())
        await cluster.patch(live[index], { metadata: { annotations } });
      const kept = [...inChart, ...live, listed];
      const { deleted, abandoned } = await destroy();
      expect([deleted, abandoned.sort()]).toEqual([
        ['chart'],
        kept.map(({ metadata }) => `chart/ConfigMap/spared/${metadata.name}`).sort(),
      ]);
      expect(await existing(...kept, dropped)).toEqual([...kept.map(() => true), false]);
    });

    test('leaves an object that another installation or release has taken over, or that was forgotten', async (context) => {
      const { expect, x, y, chart, plain, apply, destroy, existing } = await site('claimed', context);
      const [forgotten, rest] = [configMap('claimed', 'forgotten'), configMap('claimed', 'rest')];
      await apply([chart([x, y, forgotten, rest])]);
      expect((await coppice.apply({ name: 'claimant', items: [plain([x])] }, { adopt: true })).state).toBe('succeeded');
      await cluster.patch(y, { metadata: { annotations: { 'meta.helm.sh/release-name': 'heir' } } });
      await coppice.client.forget('claimed', ['chart/ConfigMap/claimed/forgotten']);
      await destroy();
      expect(await existing(x, y, forgotten, rest)).toEqual([true, true, true, false]);
    });

    test.for(['', '--keep-history'])(
      "leaves someone else's release of the same name, after helm uninstall %s",
      async (flag, context) => {
        const name = `replaced${flag.slice(1)}`;
        const { expect, x, y, chart, apply, destroy, existing } = await site(name, context);
        await apply([chart([annotated(x, KEEP)])]);
        await helm('uninstall', 'chart', '-n', name, ...(flag ? [flag] : []));
        await byHand(name, [x, y]);
        expect(await destroy()).toMatchObject({ deleted: [], abandoned: ['chart'] });
        expect([await existing(x, y), (await revisionsOf(cluster, name, 'chart')).at(-1)]).toEqual([
          [true, true],
          'deployed',
        ]);
      },
    );

    test('is stuck on one member, which blocks only what it needs, and checks each later member at its turn', async (context) => {
      const { expect, its, x, y, user, chart, apply, start, existing } = await site('final', context);
      await apply([chart([x, y, user])]);
      await cluster.setFinalizers(user, HOLD);
      const run = await start([], { timeout: '11s', noWait: false });
      expect((await run.wait()).stuck).toMatchObject([
        { item: 'chart/Deployment/final/user', reason: expect.stringContaining(HOLD[0]) },
      ]);
      expect([await existing(x, y), await revisionsOf(cluster, 'final', 'chart')]).toEqual([
        [true, false],
        ['deployed'],
      ]);
      const theirs = its.deployment('theirs', mounting('x'), 0);
      await cluster.apply(theirs);
      await run.signal('resume', { items: ['chart'], finalizer: HOLD[0] });
      expect(await run.wait({ throughWaits: true })).toMatchObject({
        deleted: [],
        held: [{ item: 'chart', reason: expect.stringContaining('theirs') }],
      });
      expect([await existing(user, x), await revisionsOf(cluster, 'final', 'chart')]).toEqual([
        [false, true],
        ['deployed'],
      ]);
      await cluster.delete(theirs);
      expect((await apply([])).deleted).toEqual(['chart']);
      expect([await existing(x), await revisionsOf(cluster, 'final', 'chart')]).toEqual([[false], []]);
    });

    test('goes on past a member that is skipped by name, and waits for objects whose record Helm has dropped', async (context) => {
      const { expect, x, y, chart, apply, start, existing } = await site('purged', context);
      await apply([chart([x, y])]);
      for (const object of [x, y]) await cluster.setFinalizers(object, HOLD);
      await helm('uninstall', 'chart', '-n', 'purged');
      const run = await start([], SOON);
      expect((await run.wait()).stuck).toHaveLength(2);
      await run.signal('skip', { items: ['chart/ConfigMap/purged/x'] });
      await cluster.setFinalizers(y, []);
      expect(await run.wait({ throughWaits: true })).toMatchObject({
        state: 'succeeded',
        deleted: ['chart'],
        abandoned: ['chart/ConfigMap/purged/x'],
      });
      expect([await existing(x, y), await coppice.inventory('purged')]).toEqual([[true, false], []]);
    });

    test('that is half done comes back whole when the release is declared again', async (context) => {
      const { expect, x, y, chart, apply, start, existing } = await site('back', context);
      await apply([chart([x, y])]);
      await cluster.setFinalizers(x, HOLD);
      expect((await (await start([], SOON)).wait()).state).toBe('stuck');
      const again = apply([chart([x, y])]);
      await eventually(async () => expect(await existing(y)).toEqual([true]));
      await cluster.setFinalizers(x, []);
      await again;
      expect((await cluster.get(x)).metadata.deletionTimestamp).toBeUndefined();
      expect(await revisionsOf(cluster, 'back', 'chart')).toEqual(['deployed']);
    });

    test('deletes the rest of a release whose CRD has gone', async (context) => {
      const { expect, x, chart, apply, destroy, existing } = await site('nocrd', context);
      await cluster.apply(widgetCrd('nocrd'));
      await cluster.awaitAnswer('/apis/nocrd.test/v1');
      await apply([chart([x, widget('nocrd', 'nocrd', 'one')])]);
      await cluster.delete(widgetCrd('nocrd'));
      await cluster.awaitAnswer('/apis/nocrd.test/v1', 404);
      await destroy();
      expect([await existing(x), await revisionsOf(cluster, 'nocrd', 'chart')]).toEqual([[false], []]);
    });

    test('does not take Forbidden for gone', async (context) => {
      const { expect, x, chart, apply, start, existing } = await site('denied', context);
      await apply([chart([x, hookPod('denied', 'endless', 'pre-delete')])]);
      const run = await start([], SOON);
      await run.wait();
      await run.signal('resume', { spec: { context: 'limited' } });
      await eventually(async () =>
        expect((await coppice.client.status('denied')).stuck[0]?.reason).toMatch(/forbidden/),
      );
      expect([await existing(x), await revisionsOf(cluster, 'denied', 'chart')]).toEqual([[true], ['deployed']]);
      await run.cancel();
    });
  });

  describe.concurrent('a shared release', () => {
    test('keeps what either installation declares, and goes whole with the last', async (context) => {
      const { expect, x, y, chart, apply, destroy, existing } = await site('both', context);
      const added = configMap('both', 'added');
      await apply([chart([x, y])]);
      expect((await coppice.apply({ name: 'both-too', items: [chart([x, y])] })).state).toBe('succeeded');
      expect((await apply([chart([y, added])])).released).toEqual(['chart/ConfigMap/both/x']);
      expect((await destroy()).released).toEqual(['chart']);
      expect(await existing(x, y, added)).toEqual([true, true, true]);
      expect((await coppice.destroy('both-too')).deleted).toEqual(['chart']);
      expect([await existing(x, y, added), await revisionsOf(cluster, 'both', 'chart')]).toEqual([
        [false, false, false],
        [],
      ]);
    });

    test('is what a shared object makes of the release that it needs', async (context) => {
      const { expect, x, y, user, chart, plain, apply, destroy, existing } = await site('heir', context);
      await apply([chart([x, y]), plain([user])]);
      expect((await coppice.apply({ name: 'heir-too', items: [plain([user])] })).state).toBe('succeeded');
      await destroy();
      expect(await existing(x, y, user)).toEqual([true, true, true]);
      expect((await coppice.destroy('heir-too')).state).toBe('succeeded');
      expect([await existing(x, y, user), await revisionsOf(cluster, 'heir', 'chart')]).toEqual([
        [false, false, false],
        [],
      ]);
    });
  });
}
