import { describe, test } from 'vitest';
import { eventually } from '../../helpers/eventually.js';
import { configMap, hookPod, revisionsOf } from '../../helpers/helm.js';
import { site } from '../../helpers/helm-site.js';
import { annotated } from '../../helpers/kubernetes-objects.js';
import { cluster, coppice } from '../../helpers/servers.js';

const asHook = (object, phases, more = {}) => annotated(object, { 'helm.sh/hook': phases, ...more });
const jobIn = (its, name, phases, container = {}) =>
  asHook(its.job(name, { containers: [{ name: 'main', image: 'fine', ...container }] }), phases);
const claimIn = (its) =>
  its.object('v1', 'PersistentVolumeClaim', 'data', {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });

/** `started` lists the Jobs that have started in a namespace. */
export function testHooks(started) {
  describe.concurrent('hooks', () => {
    test('are those of an install until one has succeeded, and those of a rollback in a rollback', async (context) => {
      const { expect, its, x, y, chart, apply } = await site('moments', context);
      const hooks = (image) =>
        ['install', 'upgrade', 'rollback'].map((action) => jobIn(its, action, `post-${action}`, { image }));
      await apply([chart([x, ...hooks('failing')])], { attempts: 2 }, 'failed');
      await apply([chart([x, ...hooks('fine')])]);
      const { objects } = await apply([chart([y, ...hooks('fine')])]);
      expect(objects).toContainEqual({
        item: 'chart',
        object: 'Job/moments/upgrade',
        change: 'hook',
        detail: 'hook: post-upgrade',
      });
      expect((await (await coppice.client.rollback('moments')).wait()).state).toBe('rolled-back');
      expect(started('moments')).toEqual(['install', 'install', 'install', 'upgrade', 'rollback']);
      expect(await revisionsOf(cluster, 'moments', 'chart')).toEqual([
        'failed',
        'superseded',
        'superseded',
        'deployed',
      ]);
    });

    test('never delete an object that is an ordinary one too', async (context) => {
      const { expect, x, y, chart, apply, uidOf, destroy } = await site('twofold', context);
      const hook = asHook(x, 'pre-upgrade', { 'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded' });
      await apply([chart([hook, x])]);
      const uid = await uidOf(x);
      await apply([chart([hook, x, y])]);
      await apply([chart([hook, x])]);
      expect(await uidOf(x)).toBe(uid);
      await destroy();
      expect(await uidOf(x)).toBeUndefined();
    });

    test('give way to an ordinary object of another release', async (context) => {
      const { expect, x, chart, apply, existing } = await site('rival', context);
      await apply([chart([asHook(x, 'pre-upgrade')], { name: 'a' }), chart([x], { name: 'b' })]);
      expect(await existing(x)).toEqual([true]);
    });

    test.for([false, true])('follow readiness only with wait: %s', async (wait, context) => {
      const name = `wait-${wait}`;
      const { expect, its, chart, start, existing } = await site(name, context);
      const after = asHook(configMap(name, 'after'), 'post-install');
      const run = await start([chart([its.deployment('web'), after], { helm: { wait } })], { noWait: false });
      await eventually(async () => expect((await cluster.get(its.deployment('web'))).status.updatedReplicas).toBe(1));
      await eventually(async () =>
        expect(await revisionsOf(cluster, name, 'chart')).toEqual([wait ? 'pending-install' : 'deployed']),
      );
      expect(await existing(after)).toEqual([!wait]);
      await cluster.markPodsReady(name);
      expect([(await run.wait()).state, await existing(after)]).toEqual(['succeeded', [true]]);
    });

    test.for(['chart', 'plain'])("in a %s item never take someone else's object", async (form, context) => {
      const place = await site(`theirs-${form}`, context);
      const { expect, its, x, apply, uidOf } = place;
      await cluster.apply(claimIn(its));
      const uid = await uidOf(claimIn(its));
      expect(
        JSON.stringify(await apply([place[form]([x, asHook(claimIn(its), 'pre-install')])], {}, 'failed')),
      ).toContain('is not a hook');
      await coppice.destroy(`theirs-${form}`);
      expect((await cluster.get(claimIn(its))).metadata).toMatchObject({ uid });
      expect((await cluster.get(claimIn(its))).metadata.deletionTimestamp).toBeUndefined();
    });

    test.for(['chart', 'plain'])(
      'in a %s item keep what has data or a keep marker, and lose the rest when dropped',
      async (form, context) => {
        const name = `left-${form}`;
        const place = await site(name, context);
        const { expect, its, x, y, apply, destroy, uidOf, existing } = place;
        const always = 'pre-install,pre-upgrade';
        const kept = [
          asHook(claimIn(its), always),
          asHook(its.secret('keys'), always, { 'argocd.argoproj.io/sync-options': 'Prune=false' }),
        ];
        const [dropped, lasting] = ['dropped', 'lasting'].map((each) => asHook(configMap(name, each), always));
        await apply([place[form]([x, ...kept, dropped, lasting])]);
        const [uids, renewed] = [await Promise.all(kept.map(uidOf)), await uidOf(lasting)];
        expect((await apply([place[form]([x, y, ...kept, lasting])])).deleted).toEqual([
          `${form}/ConfigMap/${name}/dropped`,
        ]);
        expect(await uidOf(lasting)).not.toBe(renewed);
        expect((await destroy()).abandoned.sort()).toEqual([
          `${form}/PersistentVolumeClaim/${name}/data`,
          `${form}/Secret/${name}/keys`,
        ]);
        expect([await Promise.all(kept.map(uidOf)), await existing(dropped, lasting)]).toEqual([uids, [false, false]]);
      },
    );

    test('of an uninstall run again if they have failed, not if they have finished, and leave nothing', async (context) => {
      const { expect, its, x, chart, apply, start, existing } = await site('again', context);
      const [before, after] = [hookPod('again', 'before', 'pre-delete'), hookPod('again', 'after', 'post-delete')];
      const lenient = jobIn(its, 'lenient', 'pre-delete', { env: ['1', '2'].map((value) => ({ name: 'A', value })) });
      const end = (hook, phase) =>
        eventually(async () => {
          expect((await cluster.get(hook))?.status.phase).toBe('Pending');
          await cluster.setStatus(hook, { phase });
        });
      await apply([chart([x, before, after, lenient])]);
      const run = await start([]);
      await end(before, 'Failed');
      expect((await run.wait()).stuck).toMatchObject([
        { item: 'chart', cause: { kind: 'hook-failed', isOptional: true } },
      ]);
      expect(await existing(x)).toEqual([true]);
      await run.signal('resume');
      await end(before, 'Succeeded');
      await end(after, 'Succeeded');
      expect((await run.wait({ throughWaits: true })).deleted).toEqual(['chart']);
      expect([started('again'), await existing(x, before, after, lenient)]).toEqual([
        ['lenient'],
        [false, false, false, false],
      ]);
    });

    test('that are stuck can be skipped, which leaves the whole release', async (context) => {
      const { expect, its, x, chart, apply, start, existing } = await site('skipped', context);
      await apply([chart([x, jobIn(its, 'before', 'pre-delete', { image: 'failing' })])]);
      const run = await start([]);
      await run.wait();
      await run.signal('skip', { items: ['chart'] });
      expect(await run.wait({ throughWaits: true })).toMatchObject({
        state: 'succeeded',
        deleted: [],
        abandoned: ['chart'],
      });
      expect([
        await existing(x),
        await revisionsOf(cluster, 'skipped', 'chart'),
        await coppice.inventory('skipped'),
      ]).toEqual([[true], ['deployed'], []]);
    });
  });
}
