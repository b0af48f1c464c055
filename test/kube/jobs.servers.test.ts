import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { closeConnections, connectKube } from '../../src/kube/api/connect.js';
import {
  checkJob,
  follow,
  HookError,
  HookRecords,
  logTail,
  runHooks,
  untilGone,
  wakeOnChange,
} from '../../src/kube/index.js';
import { JOBS } from '../../src/kube/objects/built-in.js';
import { startCluster } from '../helpers/cluster.js';
import { startJobController } from '../helpers/job-controller.js';
import { annotated, objectsIn, withMetadata } from '../helpers/kubernetes-objects.js';

let cluster;
let jobs;
let connection;
beforeAll(async () => {
  cluster = await startCluster({ controllers: [] });
  vi.stubEnv('KUBECONFIG', cluster.kubeconfig);
  jobs = startJobController(cluster);
  connection = await connectKube();
});
afterAll(async () => {
  closeConnections();
  await jobs?.stop();
  await cluster?.stop();
  vi.unstubAllEnvs();
});

const signal = AbortSignal.timeout(300_000);
const PATIENTLY = { timeout: 60_000 };

async function inNamespace(name) {
  const o = objectsIn(name);
  await cluster.apply(o.namespace);
  const job = (jobName, image = 'ok', spec = {}) => {
    const plain = o.job(jobName, { containers: [{ name: 'main', image }] });
    return { ...plain, spec: { ...plain.spec, ...spec } };
  };
  return { ...o, job };
}

const FLEETING = { ttlSecondsAfterFinished: 0 };

const hook = (object, weight = 0, policy = '') =>
  annotated(object, {
    'helm.sh/hook': 'pre-delete',
    'helm.sh/hook-weight': String(weight),
    'helm.sh/hook-delete-policy': policy,
  });

const NO_INVENTORY = {
  key: 'hooks',
  claims: async () => [],
  unit: { isOrdinary: async () => false, saveHook: async () => {}, dropHook: async () => {} },
};

/** Calls the runner as a step does, with the progress going through JSON. `onSave` may throw, to act as a crash. */
function runner(namespace, objects, onSave = (_progress, store) => store()) {
  let saved: string | undefined;
  const save = async (progress) =>
    onSave(progress, () => {
      saved = JSON.stringify(progress);
    });
  const advance = () =>
    runHooks({
      connection,
      phase: 'pre-delete',
      objects,
      namespace,
      progress: saved && JSON.parse(saved),
      save,
      records: new HookRecords(NO_INVENTORY, { cluster: 'test', context: 'admin' }, ''),
      signal,
    });
  return async () => {
    while (await advance()) await new Promise((resolve) => setTimeout(resolve, 50));
  };
}

describe.concurrent('the outcome of a Job', () => {
  test('a watch sees a Job go, and only that one', async ({ expect }) => {
    const o = await inNamespace('watched');
    const slow = (await cluster.apply(o.job('slow', 'hang'))).metadata;
    const gone = untilGone(connection, JOBS, slow, signal);
    expect(await untilGone(connection, JOBS, { ...slow, uid: 'its predecessor' }, signal)).toBe(true);
    expect(await untilGone(connection, JOBS, slow, AbortSignal.timeout(2000))).toBe(false);
    await cluster.request('DELETE', '/apis/batch/v1/namespaces/watched/jobs/slow', { propagationPolicy: 'Background' });
    expect(await gone).toBe(true);
  });

  test('it is found afterwards in the history or an Event, and is never guessed', async ({ expect }) => {
    const o = await inNamespace('later');
    const check = async ({ metadata }, seen = metadata) =>
      (await checkJob(connection, JOBS, metadata, seen, signal)).state;
    const done = await cluster.apply(o.job('done', 'ok', FLEETING));
    const killed = await cluster.apply(o.job('killed', 'hang'));
    await cluster.request('DELETE', '/apis/batch/v1/namespaces/later/jobs/killed', { propagationPolicy: 'Background' });
    await expect.poll(() => cluster.exists(done), PATIENTLY).toBe(false);
    expect([await check(done), await check(killed)]).toEqual(['succeeded', 'unknown']);

    const { uid } = done.metadata;
    expect(await check(done, { uid })).toBe('unknown');
    const involvedObject = { kind: 'Job', namespace: 'later', name: 'done', uid };
    await cluster.apply(o.object('v1', 'Event', 'done.1', { involvedObject, reason: 'Completed' }));
    expect(await check(done, { uid })).toBe('succeeded');
  });

  test("a log shows no value of the Pod's Secrets", async ({ expect }) => {
    const o = await inNamespace('masked');
    await cluster.apply(o.secret('database', { password: 'hunter2' }));
    const containers = [{ name: 'main', image: 'fail', envFrom: [{ secretRef: { name: 'database' } }] }];
    const job = await cluster.apply(objectsIn('masked').job('hunter2', { containers }));
    await expect.poll(() => logTail(connection, job), PATIENTLY).toBe('log of ***');
  });
});

test('a followed object costs no further reads, and its change wakes the caller', async ({ expect }) => {
  const o = await inNamespace('followed');
  const job = await cluster.apply(o.job('slow', 'hang'));
  const [reads, wake] = [vi.spyOn(connection, 'get'), vi.fn()];
  const look = () => follow(connection, JOBS, job.metadata, job.metadata, signal);
  await look();
  wakeOnChange(job.metadata.uid, wake);
  await cluster.patch(job, { metadata: { labels: { changed: 'yes' } } });
  await vi.waitFor(() => expect(wake).toHaveBeenCalled(), PATIENTLY);
  expect((await look()).metadata.labels.changed).toBe('yes');
  expect(reads).toHaveBeenCalledTimes(1);
  reads.mockRestore();
});

describe.concurrent('hooks', () => {
  test('they run by weight, only in their phase, and follow their delete policies', async ({ expect }) => {
    const o = await inNamespace('ordered');
    const generated = withMetadata(o.job(undefined), { generateName: 'made-' });
    const objects = [
      hook(o.job('a-last'), 10),
      hook(o.job('first', 'ok', FLEETING), -5),
      hook(generated, 2, 'hook-succeeded'),
      hook(o.account('account'), -5, 'hook-succeeded'),
      annotated(o.job('argo'), { 'argocd.argoproj.io/hook': 'PreDelete', 'argocd.argoproj.io/sync-wave': '1' }),
      annotated(o.job('other'), { 'helm.sh/hook': 'post-delete,test' }),
    ];
    const run = runner('ordered', objects);
    await run();
    await run();
    const once = ['first', 'argo', expect.stringMatching(/^made-\w{5}$/), 'a-last'];
    expect(jobs.started('ordered')).toEqual(once);
    const left = await cluster.request('GET', '/apis/batch/v1/namespaces/ordered/jobs');
    expect(left.body.items.map(({ metadata }) => metadata.name)).toEqual(['a-last', 'argo']);
    expect(await cluster.exists(o.account('account'))).toBe(false);

    await runner('ordered', objects)();
    expect(jobs.started('ordered')).toEqual([...once, ...once]);
  });

  test('a failure names the hook and its log, and the retry repeats no other Job', async ({ expect }) => {
    const o = await inNamespace('failing');
    const objects = [hook(o.job('fine')), hook(o.job('drain', 'fail'), 1, 'hook-failed'), hook(o.job('after'), 2)];
    const run = runner('failing', objects);
    await expect(run()).rejects.toThrow(/^pre-delete hook Job\/failing\/drain failed: .*log of drain$/s);
    expect(await cluster.exists(objects[1])).toBe(false);
    objects[1] = hook(o.job('drain'), 1);
    await run();
    expect(jobs.started('failing')).toEqual(['fine', 'drain', 'drain', 'after']);
  });

  test.for(['before', 'after'])('a crash just %s any save runs no Job twice', async (moment, { expect }) => {
    const namespace = `crash-${moment}`;
    const o = await inNamespace(namespace);
    const objects = [hook(o.job('one', 'ok', FLEETING)), hook(o.job('two'), 1, 'hook-succeeded')];
    const crashed = new Set();
    const run = runner(namespace, objects, (progress, store) => {
      const point = JSON.stringify(Object.values(progress).map(({ state, uid }) => [state, Boolean(uid)]));
      if (crashed.has(point)) return store();
      crashed.add(point);
      if (moment === 'after') store();
      throw new Error('crash');
    });
    const attempt = () => run().catch((error) => error.message);
    await expect.poll(attempt, { ...PATIENTLY, interval: 400 }).toBeUndefined();
    expect(jobs.started(namespace)).toEqual(['one', 'two']);
  });

  test("someone else's object of the same name is left alone", async ({ expect }) => {
    const o = await inNamespace('foreign');
    const theirs = await cluster.apply(o.configMap('settings', { a: 'theirs' }));
    await expect(runner('foreign', [hook(o.configMap('settings'))])()).rejects.toThrow(HookError);
    expect(await cluster.get(theirs)).toEqual(theirs);
  });
});

test('a Job that owns a claim outlives its delete policy, and its next run names the claim', async ({ expect }) => {
  const o = await inNamespace('backup');
  const job = hook(o.job('dump'), 0, 'hook-succeeded,before-hook-creation');
  const claim = o.object('v1', 'PersistentVolumeClaim', 'dump', {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
  // The claim is made as soon as the Job exists, as the Job's own code would make it.
  await runner('backup', [job], async (progress, store) => {
    const [{ uid }] = Object.values(progress);
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'dump', uid }];
    if (uid) await cluster.apply({ ...claim, metadata: { ...claim.metadata, ownerReferences } });
    store();
  })();
  await expect(runner('backup', [job])()).rejects.toThrow('it owns PersistentVolumeClaim/backup/dump');
  expect([await cluster.exists(job), await cluster.exists(claim)]).toEqual([true, true]);
});
