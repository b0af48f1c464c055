// What an upgrade does to the objects of a release. The same tests run on Helm 4 and on Helm 3.
import { describe, test } from 'vitest';
import { helm } from '../../helpers/helm.js';
import { site } from '../../helpers/helm-site.js';
import { kubectl } from '../../helpers/kubectl.js';
import { mounting } from '../../helpers/kubernetes-objects.js';
import { cluster, coppice } from '../../helpers/servers.js';

const FAILING = { name: 'failing', dependsOn: ['chart'], command: { apply: ['false'], delete: ['true'] } };
const withSpec = (object, spec) => JSON.parse(JSON.stringify({ ...object, spec: { ...object.spec, ...spec } }));
const withEnv = (...env) => ({ containers: [{ name: 'main', image: 'example.test/app', env }] });
const specOf = async (object) => (await cluster.get(object)).spec;
const messagesOf = ({ problems }) => problems.map(({ message }) => message);

const autoscalerOf = (its, name) =>
  its.object('autoscaling/v2', 'HorizontalPodAutoscaler', name, {
    spec: { maxReplicas: 9, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name } },
  });

function selecting(workload, app) {
  const template = { ...workload.spec.template, metadata: { labels: { app } } };
  return withSpec(workload, { selector: { matchLabels: { app } }, template });
}

export function testReleaseUpgrades() {
  describe.concurrent('an upgrade', () => {
    test('never resets autoscaled replicas or ignored fields, and records what the chart rendered', async (context) => {
      const { expect, its, chart, apply, plan } = await site('kept-fields', context);
      const token = (more = {}) => its.secret('token', { value: 'first', ...more });
      const fields = { helm: { ignoreFields: [{ kind: 'Secret', paths: ['/data/value'] }] } };
      await apply([chart([its.deployment('handed', {}, 4), its.deployment('scaled', {}, 2), token()], fields)]);
      await cluster.apply(autoscalerOf(its, 'scaled'));
      await cluster.patch(its.deployment('scaled'), { spec: { replicas: 3 } }, '/scale');
      await cluster.patch(token(), { data: { value: btoa('rotated') } });

      const handed = withSpec(its.deployment('handed'), { replicas: undefined });
      const scaled = its.deployment('scaled', withEnv({ name: 'FLAG', value: 'on' }), 2);
      const next = [chart([handed, autoscalerOf(its, 'handed'), scaled, token({ other: 'new' })], fields)];
      await apply(next);
      // Each change of a spec raises the generation, so a reset that was undone again would show.
      expect(await cluster.get(handed)).toMatchObject({ metadata: { generation: 1 }, spec: { replicas: 4 } });
      expect(await specOf(scaled)).toMatchObject({
        replicas: 3,
        template: { spec: withEnv({ name: 'FLAG', value: 'on' }) },
      });
      expect((await cluster.get(token())).data).toEqual({ value: btoa('rotated'), other: btoa('new') });
      expect((await helm('get', 'manifest', 'chart', '-n', 'kept-fields')).match(/replicas: \d/g)).toEqual([
        'replicas: 2',
      ]);
      expect(await plan(next)).toMatchObject({ update: [], drifted: [] });
    });

    test('leaves out unknown fields, as Helm 3 does', async (context) => {
      const { expect, its, x, y, chart, apply, plan } = await site('unknown-fields', context);
      const ports = [{ containerPort: 80, 'odd.name': 1 }];
      const web = (image) => its.deployment('web', { containers: [{ name: 'main', image, colour: 'red', ports }] }, 0);
      const hook = { ...y, metadata: { ...y.metadata, annotations: { 'helm.sh/hook': 'pre-install' } }, size: 1 };
      const items = (image) => [chart([web(image), { ...x, dta: {}, more: true }, hook])];
      await apply(items('first'));
      const { notes } = await apply(items('second'));
      expect((await specOf(web(''))).template.spec.containers).toMatchObject([
        { image: 'second', ports: [{ containerPort: 80 }] },
      ]);
      expect([await cluster.exists(x), await cluster.exists(y)]).toEqual([true, true]);
      expect(await plan(items('second'))).toMatchObject({ update: [], drifted: [] });
      expect(notes.join()).toMatch(/Deployment\/unknown-fields\/web.*colour/);
    });

    test('accepts the Recreate strategy and a repeated variable', async (context) => {
      const { expect, its, chart, apply } = await site('lenient', context);
      await apply([chart([its.deployment('db', {}, 0)])]);
      const repeated = its.deployment('web', withEnv({ name: 'A', value: '1' }, { name: 'A', value: '2' }), 0);
      await apply([chart([withSpec(its.deployment('db', {}, 0), { strategy: { type: 'Recreate' } }), repeated])]);
      expect((await specOf(its.deployment('db'))).strategy).toEqual({ type: 'Recreate' });
      expect((await specOf(repeated)).template.spec.containers[0].env.at(-1).value).toBe('2');
    });

    test('removes the fields that kubectl wrote before the adoption', async (context) => {
      const { expect, its, chart, apply } = await site('stale-fields', context);
      const [mode, stale] = ['MODE', 'STALE'].map((name) => ({ name, value: '1' }));
      await kubectl(cluster, ['apply'], [its.deployment('web', { ...withEnv(mode, stale), hostname: 'old' }, 0)]);
      await apply([chart([its.deployment('web', withEnv(mode, stale), 0)])], { adopt: true });
      await apply([chart([its.deployment('web', withEnv(mode), 0)])]);
      const { containers, hostname } = (await specOf(its.deployment('web'))).template.spec;
      expect([containers[0].env, hostname]).toEqual([[mode], undefined]);
    });

    test('replaces a binding unasked and a Deployment with --replace, and a rollback undoes both', async (context) => {
      const { expect, its, chart, apply, start } = await site('immutable', context);
      const objects = (name) => [
        its.role(name),
        its.roleBinding('b', its.role(name), 'default'),
        selecting(its.deployment('web', {}, 0), name),
      ];
      const liveNames = async () => {
        const [, binding, web] = await Promise.all(objects('any').map(cluster.get));
        return [binding.roleRef.name, web.spec.selector.matchLabels.app];
      };
      await apply([chart(objects('old'))]);
      expect(messagesOf(await apply([chart(objects('new'))], {}, 'failed'))).toEqual([
        expect.stringMatching(/spec.selector cannot be changed in place.*--replace Deployment\/immutable\/web$/),
      ]);

      const replace = ['Deployment/immutable/web'];
      const run = await start([chart(objects('new')), FAILING], { replace, onFailure: 'rollback' });
      const undone = await run.wait({ throughWaits: true });
      expect([undone.state, await liveNames()], undone.reason).toEqual(['rolled-back', ['old', 'old']]);
      const report = await apply([chart(objects('new'))], { replace });
      expect(report.replace.sort()).toEqual(['chart/Deployment/immutable/web', 'chart/RoleBinding/immutable/b']);
      expect([await liveNames(), report.deleted]).toEqual([['new', 'new'], ['chart/Role/immutable/old']]);
    });

    test('that the server will refuse is refused before anything changes', async (context) => {
      const { expect, its, x, y, chart, plain, apply, existing } = await site('doomed', context);
      const faulty = [x, its.deployment('web', {}, -1), its.object('policy/v1beta1', 'PodDisruptionBudget', 'old')];
      expect(messagesOf(await apply([plain([y]), chart(faulty)], {}, 'failed')).sort()).toEqual([
        expect.stringMatching(/Deployment\/doomed\/web.*spec.replicas/),
        expect.stringContaining('does not serve PodDisruptionBudget in policy/v1beta1'),
      ]);
      expect(await existing(x, y)).toEqual([false, false]);
    });

    test('moves a node port to a renamed Service, and a rollback moves it back', async (context) => {
      const { expect, its, chart, apply, start, existing } = await site('port', context);
      const [old, renamed] = ['old', 'new'].map((name) =>
        withSpec(its.service(name), { type: 'NodePort', ports: [{ port: 80, nodePort: 30031 }] }),
      );
      await apply([chart([old])]);
      const undone = await (await start([chart([renamed]), FAILING], { onFailure: 'rollback' })).wait({
        throughWaits: true,
      });
      expect([undone.state, await existing(old, renamed)], undone.reason).toEqual(['rolled-back', [true, false]]);
      expect(await apply([chart([renamed])])).toMatchObject({ deleteFirst: [['chart/Service/port/old']], waves: [] });
      expect(await existing(old, renamed)).toEqual([false, true]);
    });
  });

  test.concurrent("a release is held while someone else's live object uses one of its own", async (context) => {
    const { expect, its, x, user, chart, apply, destroy, existing } = await site('live-user', context);
    await apply([chart([x, user])]);
    const theirs = its.deployment('theirs', mounting('x'), 0);
    await cluster.apply(theirs);
    const held = [{ item: 'chart', reason: expect.stringContaining('Deployment/live-user/theirs') }];
    expect(await coppice.client.planDestroy('live-user')).toMatchObject({ held });
    expect(await destroy('incomplete')).toMatchObject({ held });
    await cluster.delete(theirs);
    await destroy();
    expect(await existing(x, user)).toEqual([false, false]);
  });
}
