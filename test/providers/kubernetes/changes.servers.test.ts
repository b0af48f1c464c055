import { describe, expect, test } from 'vitest';
import { createCli } from '../../helpers/cli.js';
import { eventually } from '../../helpers/eventually.js';
import {
  annotated,
  mounting,
  objectsIn,
  widget,
  widgetDefinition,
  withMetadata,
} from '../../helpers/kubernetes-objects.js';
import { cluster, coppice, useServers } from '../../helpers/servers.js';
import { openSite } from '../../helpers/site.js';
import { createWorld } from '../../helpers/world.js';

const world = createWorld();

useServers({ worker: { providers: world.providers } });

const QUICK = { noWait: true, attempts: 1 };
const HOLD = ['example.com/hold'];
const item = (name, objects, spec = {}, fields = {}) => ({ name, ...fields, kubernetes: { objects, ...spec } });
const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const uidOf = async (object) => (await cluster.get(object))?.metadata.uid;
const existing = (...objects) => Promise.all(objects.map(cluster.exists));
const messagesOf = ({ problems }) => problems.map(({ message }) => message);
const ending = (run) => run.wait({ throughWaits: true });

async function succeed(run) {
  const report = await run;
  expect({ state: report.state, problems: messagesOf(report) }, report.reason).toEqual({
    state: 'succeeded',
    problems: [],
  });
  return report;
}

/** An installation with a Namespace of its name. Its functions take a list of items, or of plain manifests. */
async function installation(name) {
  const its = objectsIn(name);
  await cluster.apply(its.namespace);
  const of = (list) => (list[0]?.kind ? { name, manifests: list } : { name, items: list });
  const attempt = (list, options?) => coppice.apply(of(list), { ...QUICK, ...options });
  return {
    ...its,
    of,
    attempt,
    apply: (list, options?) => succeed(attempt(list, options)),
    plan: (list, options?) => coppice.plan(of(list), options).catch((refusal) => refusal),
    /** Fails after the objects are applied, and rolls back. */
    async applyAndUndo(objects, options?) {
      const w = world.of(name);
      w.refuse('apply', 'last');
      const items = [item('app', objects), w.item('last', { dependsOn: ['app'] })];
      const run = await coppice.start({ name, items }, { ...QUICK, onFailure: 'rollback', ...options });
      const report = await ending(run);
      expect(report, report.reason).toMatchObject({ state: 'rolled-back', rollback: { notRestored: [] } });
      return report;
    },
  };
}

function selecting(workload, app) {
  const template = { ...workload.spec.template, metadata: { labels: { app } } };
  return withSpec(workload, { selector: { matchLabels: { app } }, template });
}

const onPort = (service, nodePort) => withSpec(service, { type: 'NodePort', ports: [{ port: 80, nodePort }] });

describe.concurrent('what cannot work', () => {
  test('is refused all at once, by plan and by apply, and nothing changes', async () => {
    const { configMap, deployment, object, apply, attempt, plan } = await installation('faults');
    await apply([configMap('real')]);
    const { containers, ...pod } = deployment('typo').spec.template.spec;
    const faulty = [
      configMap('fine'),
      object('v1', 'Configmap', 'real'),
      withSpec(deployment('typo'), { template: { spec: { ...pod, contaners: containers } } }),
      withMetadata(configMap('lost'), { namespace: 'nowhere' }),
      object('policy/v1beta1', 'PodDisruptionBudget', 'old'),
      widget('unknown.test', 'w', 'faults'),
    ];
    for (const report of [await plan(faulty), await attempt(faulty)]) {
      expect(messagesOf(report)).toEqual([
        expect.stringContaining('Did you mean ConfigMap in v1?'),
        expect.stringContaining('contaners'),
        expect.stringContaining('its Namespace nowhere does not exist'),
        expect.stringContaining('It serves that kind in version v1'),
        expect.stringContaining('does not serve Widget'),
      ]);
      expect(report.problems[0].code).toBe('apply-refused');
    }
    expect(await existing(configMap('real'), configMap('fine'))).toEqual([true, false]);
  });

  test('is found in a Namespace and a kind that come with the run, which are no fault themselves', async () => {
    const { namespace, deployment, object } = objectsIn('fresh');
    const base = [namespace, widgetDefinition('fresh.test'), widget('fresh.test', 'w', 'fresh')];
    const manifests = [...base, deployment('web', {}, -1), object('fresh.test/v2', 'Widget', 'next')];
    expect(messagesOf(await coppice.apply({ name: 'fresh', manifests }))).toEqual([
      expect.stringContaining('spec.replicas'),
      expect.stringContaining('does not serve version v2'),
    ]);
    expect(await cluster.exists(namespace)).toBe(false);
    const { notes } = await succeed(coppice.apply({ name: 'fresh', manifests: [...base, deployment('web')] }, QUICK));
    expect(notes).toEqual([]);
  });

  test('is only a note if an earlier item may mend it', async () => {
    const { configMap, namespace } = objectsIn('made-later');
    const w = world.of('doubt');
    w.on('apply', 'maker', async () => void (await cluster.apply(namespace)));
    const items = [w.item('maker'), item('app', [configMap('a'), configMap('b')], {}, { dependsOn: ['maker'] })];
    const { notes } = await succeed(coppice.apply({ name: 'doubt', items }));
    expect(notes).toEqual([expect.stringMatching(/and 1 more: its Namespace made-later does not exist/)]);
  });

  test('includes a write that the account may not make, and such a creation leaves nothing to destroy', async () => {
    const { configMap, attempt } = await installation('forbidden');
    const limited = { context: 'limited' };
    expect(messagesOf(await attempt([configMap('a')], limited))).toEqual([expect.stringContaining('is forbidden')]);

    const doubtful = [world.of('forbidden').item('first'), item('app', [configMap('a')], {}, { dependsOn: ['first'] })];
    expect(await attempt(doubtful, { ...limited, attempts: 2 })).toMatchObject({ state: 'failed', problems: [] });
    await succeed(coppice.destroy('forbidden', { attempts: 1 }));
  });

  test("shows no Secret's value", async () => {
    const { secret, plan } = await installation('masked');
    const [message] = messagesOf(await plan([{ ...secret('s', { key: 'hunter2!' }), type: ['hunter2!'] }]));
    expect(message).toContain('the server refuses it');
    expect(message).not.toContain('hunter2');
  });
});

describe.concurrent('an immutable change', () => {
  test('without consent is refused briefly, with the field and the way out', async () => {
    const { deployment, job, service, apply, attempt } = await installation('no-consent');
    await apply([deployment('web'), job('running'), service('api')]);
    const changed = [
      selecting(deployment('web'), 'other'),
      job('running', { hostname: 'other' }),
      withSpec(service('api'), { clusterIP: 'None' }),
    ];
    const refusal = (name, field) =>
      `item "${name}": ${field} cannot be changed in place. To delete it and create it again, pass --replace ${name} or give its item replace: true`;
    expect(messagesOf(await attempt(changed))).toEqual([
      refusal('Deployment/no-consent/web', 'spec.selector'),
      refusal('Job/no-consent/running', 'spec.template'),
      refusal('Service/no-consent/api', 'spec.clusterIP'),
    ]);
  });

  test.each([
    ['setting', {}, { replace: true }, {}],
    ['flag', {}, {}, { replace: ['deployment/web'] }],
    ['flux', { 'kustomize.toolkit.fluxcd.io/force': 'enabled' }, {}, {}],
    ['kapp', { 'kapp.k14s.io/update-strategy': 'fallback-on-replace' }, {}, {}],
    ['argo', { 'argocd.argoproj.io/sync-options': 'Replace=true,Force=true' }, {}, {}],
  ])('replaces the object, and no other, with consent by %s', async (way, annotations, spec, options) => {
    const { deployment, configMap, apply } = await installation(`consent-${way}`);
    await apply([item('app', [deployment('web'), configMap('c')])]);
    const before = [await uidOf(deployment('web')), await uidOf(configMap('c'))];
    const objects = [selecting(deployment('web'), 'other'), configMap('c', { a: '1' })];
    const { replace } = await apply(
      [
        item(
          'app',
          objects.map((each) => annotated(each, annotations)),
          spec,
        ),
      ],
      options,
    );
    expect(replace).toEqual([`app/Deployment/consent-${way}/web`]);
    const [web, settings] = await Promise.all(objects.map(cluster.get));
    expect(web.spec.selector.matchLabels).toEqual({ app: 'other' });
    expect([web.metadata.uid === before[0], settings.metadata.uid === before[1]]).toEqual([false, true]);
  });

  test('of a binding or a finished Job needs no consent', async () => {
    const { role, roleBinding, job, apply } = await installation('free');
    await apply([role('old'), roleBinding('b', role('old'), 'default'), job('migrate')]);
    const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
    const time = '2020-01-01T00:00:00Z';
    await cluster.setStatus(job('migrate'), { conditions, succeeded: 1, startTime: time, completionTime: time });
    const objects = [role('new'), roleBinding('b', role('new'), 'default'), job('migrate', { hostname: 'new' })];
    const { replace, deleted } = await apply(objects);
    expect([replace.sort(), deleted]).toEqual([['Job/free/migrate', 'RoleBinding/free/b'], ['Role/free/old']]);
    const [, binding, migrate] = await Promise.all(objects.map(cluster.get));
    expect([binding.roleRef.name, migrate.spec.template.spec.hostname]).toEqual(['new', 'new']);
  });

  test('of a claim needs --replace, and the plan says that data is lost', async () => {
    const { object, apply, plan } = await installation('data');
    const claim = (storageClassName) => {
      const spec = { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      return [item('app', [object('v1', 'PersistentVolumeClaim', 'db', { spec })], { replace: true })];
    };
    await apply(claim('slow'));
    expect(messagesOf(await plan(claim('fast')))).toEqual([expect.stringMatching(/storageClassName.*data.*--replace/)]);
    const name = 'app/PersistentVolumeClaim/data/db';
    expect(await plan(claim('fast'), { replace: [name] })).toMatchObject({
      replace: [name],
      losesData: [{ item: name }],
    });
  });

  test('keeps the old object if the new one is invalid', async () => {
    const { deployment, apply, attempt } = await installation('invalid-new');
    await apply([deployment('web')]);
    const uid = await uidOf(deployment('web'));
    const report = await attempt([selecting(deployment('web', {}, -1), 'other')], { replace: ['Deployment/web'] });
    expect(messagesOf(report)).toEqual([expect.stringContaining('spec.replicas')]);
    expect(await uidOf(deployment('web'))).toBe(uid);
  });

  test('of a StatefulSet keeps its Pods, and gives them the new labels', async () => {
    const { deployment, object, apply, plan } = await installation('stateful');
    const set = (storage, app) => {
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec }];
      return withSpec({ ...selecting(deployment('db'), app), kind: 'StatefulSet' }, { volumeClaimTemplates });
    };
    await apply([set('1Gi', 'db')]);
    const uid = await uidOf(set());
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', uid, controller: true }];
    const pod = object('v1', 'Pod', 'db-0', { spec: set().spec.template.spec });
    const { metadata } = await cluster.apply(withMetadata(pod, { labels: { app: 'db' }, ownerReferences }));
    expect(messagesOf(await plan([set('2Gi', 'db')]))).toEqual([
      expect.stringContaining(': spec.volumeClaimTemplates cannot'),
    ]);

    await apply([set('2Gi', 'new')], { replace: ['StatefulSet/db'] });
    expect(await uidOf(set())).not.toBe(uid);
    const after = (await cluster.get(pod)).metadata;
    expect([after.uid, after.labels, after.deletionTimestamp]).toEqual([metadata.uid, { app: 'new' }, undefined]);
  });

  test('is undone by a rollback', async () => {
    const { deployment, apply, applyAndUndo } = await installation('undo-replace');
    await apply([item('app', [deployment('web')])]);
    const { replace } = await applyAndUndo([selecting(deployment('web'), 'other')], { replace: ['Deployment/web'] });
    expect(replace).toEqual(['app/Deployment/undo-replace/web']);
    expect((await cluster.get(deployment('web'))).spec.selector.matchLabels).toEqual({ app: 'web' });
  });
});

describe.concurrent('deleting first', () => {
  test('frees a node port and a cluster IP that the server chose, although an Ingress routes to the old name', async () => {
    const { service, configMap, object, apply } = await installation('renamed');
    const ingress = (name) =>
      object('networking.k8s.io/v1', 'Ingress', 'web', {
        spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
      });
    await apply([onPort(service('web')), service('api'), configMap('old'), ingress('web')]);
    const [{ nodePort }] = (await cluster.get(service('web'))).spec.ports;
    const { clusterIP } = (await cluster.get(service('api'))).spec;
    const successors = [onPort(service('front'), nodePort), withSpec(service('back'), { clusterIP })];
    const report = await apply([...successors, ingress('front')]);
    expect(report.deleteFirst.map((wave) => wave.sort())).toEqual([['Service/renamed/api', 'Service/renamed/web']]);
    expect([report.waves, report.deleted.length]).toEqual([[['ConfigMap/renamed/old']], 3]);
    expect(await Promise.all(successors.map(cluster.get))).toMatchObject([
      { spec: { ports: [{ nodePort }] } },
      { spec: { clusterIP } },
    ]);
    expect(await existing(service('web'), service('api'), configMap('old'))).toEqual([false, false, false]);
  });

  test('takes along the orphans that reach the named one, and leaves the others for last', async () => {
    const w = world.of('named');
    await succeed(coppice.apply(w.graph('user>old old>base base')));
    const report = await succeed(coppice.apply(w.graph('new', { new: { deleteFirst: ['old'] } })));
    expect(report).toMatchObject({
      deleteFirst: [['user'], ['old']],
      waves: [['base']],
      deleted: ['user', 'old', 'base'],
    });
    expect(
      w
        .takeJournal()
        .filter((line) => !line.startsWith('delete'))
        .slice(3),
    ).toEqual(['gone user', 'gone old', 'apply new', 'gone base']);
  });

  test('is refused if the orphan is held, and applies nothing if it turns out to be', async () => {
    const w = world.of('held-first');
    await succeed(coppice.apply(w.graph('user>old old')));
    const first = { new: { deleteFirst: ['old'] } };
    expect(messagesOf(await coppice.apply(w.graph('user>old new', first)))).toEqual([
      'item "new": old has to be deleted first, but is held: user still depends on it',
    ]);
    w.on('delete', 'old', () => ({ held: 'it is busy' }));
    expect(await coppice.apply(w.graph('user new', first))).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('it is busy'),
    });
    expect(w.takeJournal()).not.toContain('apply new');
  });

  test('waits while the orphan is stuck, and goes on after skip', async () => {
    const w = world.of('stuck-first');
    await succeed(coppice.apply(w.graph('old')));
    w.refuse('delete', 'old');
    const run = await coppice.start(w.graph('new', { new: { deleteFirst: ['old'] } }), QUICK);
    expect(await run.wait()).toMatchObject({ state: 'stuck', stuck: [{ item: 'old' }] });
    expect(w.takeJournal()).not.toContain('apply new');
    await run.signal('skip', { items: ['old'] });
    expect(await succeed(ending(run))).toMatchObject({ abandoned: ['old'], create: ['new'] });
  });

  test("follows kapp's change rules, on the new object and on the old", async () => {
    const { configMap, apply } = await installation('kapp-first');
    const kapp = (name, key, value) => annotated(configMap(name), { [`kapp.k14s.io/change-${key}`]: value });
    await apply([kapp('a', 'group', 'olds'), kapp('b', 'rule', 'delete before upserting news'), configMap('c')]);
    expect(await apply([kapp('x', 'rule', 'upsert after deleting olds'), kapp('y', 'group', 'news')])).toMatchObject({
      deleteFirst: [['ConfigMap/kapp-first/a', 'ConfigMap/kapp-first/b']],
      waves: [['ConfigMap/kapp-first/c']],
    });
  });

  test('is undone by a rollback, whether a new or a surviving Service took the port', async () => {
    const { service, apply, applyAndUndo } = await installation('undo-first');
    const before = [onPort(service('a'), 30011), onPort(service('b'), 30012), onPort(service('c'), 30013)];
    await apply([item('app', before)]);
    const { deleteFirst } = await applyAndUndo([onPort(service('new'), 30011), onPort(service('c'), 30012)]);
    expect(deleteFirst).toEqual([['last'], ['app/Service/undo-first/new']]);
    const ports = (await Promise.all(before.map(cluster.get))).map(({ spec }) => spec.ports[0].nodePort);
    expect([ports, await cluster.exists(service('new'))]).toEqual([[30011, 30012, 30013], false]);
  });
});

describe.concurrent('across runs', () => {
  test('a worker that is killed between the halves of a replace and of a delete-first is followed by one that finishes both', async ({
    onTestFinished,
  }) => {
    const site = await openSite(coppice, 'killed');
    onTestFinished(() => site.close());
    const worker = site.startWorker(cluster.kubeconfig);
    const { role, roleBinding, service } = await installation('killed');
    const [binding, old] = [roleBinding('b', role('old'), 'default'), onPort(service('old'), 30021)];
    const successors = [roleBinding('b', role('new'), 'default'), onPort(service('new'), 30021)];
    const start = (objects) =>
      Promise.all(
        objects.map((object, index) =>
          site.client.start({ installation: { name: `killed-${index}`, manifests: [object] } }),
        ),
      );
    for (const run of await start([binding, old])) await succeed(run.wait());
    for (const object of [binding, old]) await cluster.setFinalizers(object, HOLD);

    const runs = await start(successors);
    for (const object of [binding, old]) {
      await eventually(async () => expect((await cluster.get(object)).metadata.deletionTimestamp).toBeDefined());
    }
    await worker.kill();
    for (const object of [binding, old]) await cluster.setFinalizers(object, []);
    expect(await existing(binding, old, service('new'))).toEqual([false, false, false]);

    site.startWorker(cluster.kubeconfig);
    for (const run of runs) await succeed(run.wait());
    expect(await Promise.all(successors.map(cluster.get))).toMatchObject([
      { roleRef: { name: 'new' } },
      { spec: { ports: [{ nodePort: 30021 }] } },
    ]);
  });

  test('-n is remembered, and apply --diff --yes prints the diff', async ({ onTestFinished }) => {
    await installation('remembered');
    const cli = createCli({ TEMPORAL_ADDRESS: coppice.address });
    onTestFinished(() => cli.close());
    const apply = (size, ...flags) =>
      cli.run(['apply', '--name', 'remembered', '-f', '-', '--yes', ...flags], {
        input: JSON.stringify(objectsIn().configMap('c', { size })),
      });
    expect((await apply('small', '-n', 'remembered')).exitCode).toBe(0);
    const { exitCode, all } = await apply('large', '--diff');
    expect(all).toMatch(/- +size: small.*\+ +size: large.*~ ConfigMap\/remembered\/c/s);
    expect([exitCode, (await cluster.get(objectsIn('remembered').configMap('c'))).data]).toEqual([
      0,
      { size: 'large' },
    ]);
  });

  test('a rollback to an earlier revision undoes a replace and a delete-first', async () => {
    const { deployment, service, apply } = await installation('revisions');
    const before = [deployment('web'), onPort(service('old'), 30041)];
    await apply(before);
    await apply([selecting(deployment('web'), 'other'), onPort(service('new'), 30041)], {
      replace: ['Deployment/web'],
    });
    const report = await ending(await coppice.client.rollback('revisions', { to: 1, ...QUICK }));
    expect(report, report.reason).toMatchObject({
      problems: [],
      replace: ['Deployment/revisions/web'],
      deleteFirst: [['Service/revisions/new']],
    });
    expect(await Promise.all(before.map(cluster.get))).toMatchObject(before);
  });

  test("the plan and the run hold an orphan that someone else's live object uses", async () => {
    const { configMap, deployment, apply, plan } = await installation('foreign-user');
    await apply([configMap('shared'), configMap('other')]);
    await cluster.apply(deployment('theirs', mounting('shared'), 0));
    const held = [
      { item: 'ConfigMap/foreign-user/shared', reason: expect.stringContaining('Deployment/foreign-user/theirs') },
    ];
    expect(await plan([configMap('other')])).toMatchObject({ held, waves: [] });
    expect(await apply([configMap('other')])).toMatchObject({ held, deleted: [] });
    await cluster.delete(deployment('theirs'));
    expect(await apply([configMap('other')])).toMatchObject({ held: [], deleted: [held[0].item] });
  });
});
