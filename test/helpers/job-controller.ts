import { setTimeout as sleep } from 'node:timers/promises';

const JOB = { apiVersion: 'batch/v1', kind: 'Job' };

/**
 * Stands in for the Job controller, the TTL controller and the kubelet, none of which the test cluster runs.
 *
 * `decide(job)` returns 'succeed', 'fail', or undefined to leave the Job running; it may be async, to look at the cluster
 * while the Job runs. By default a Job fails if its image has "fail" in its name, and never ends with "hang". A failed Job
 * gets a Pod whose termination message is `log of NAME`. A Job with `ttlSecondsAfterFinished: 0` is deleted as it ends.
 */
export function startJobController(cluster, decide = byImage) {
  /** Each Job that was seen, in order. */
  const runs = [];
  const finished = new Set();
  let isStopped = false;

  async function finish(job, verdict) {
    const { name, namespace, uid } = job.metadata;
    const now = new Date().toISOString().replace(/\.\d+/, '');
    const conditions = (types, more?) =>
      types.map((type) => ({ type, status: 'True', lastTransitionTime: now, ...more }));
    const failure = { reason: 'BackoffLimitExceeded', message: 'Job has reached the specified backoff limit' };
    const status =
      verdict === 'succeed'
        ? { succeeded: 1, completionTime: now, conditions: conditions(['SuccessCriteriaMet', 'Complete']) }
        : { failed: 1, conditions: conditions(['FailureTarget', 'Failed'], failure) };
    if (verdict === 'fail') await addFailedPod(cluster, job);
    await cluster.setStatus({ ...JOB, metadata: job.metadata }, { startTime: now, ...status });
    finished.add(uid);
    if (job.spec.ttlSecondsAfterFinished !== 0) return;
    const options = { propagationPolicy: 'Background', preconditions: { uid } };
    await cluster.request('DELETE', `/apis/batch/v1/namespaces/${namespace}/jobs/${name}`, options);
  }

  async function sync() {
    const { body } = await cluster.request('GET', '/apis/batch/v1/jobs');
    for (const job of body.items ?? []) {
      const { name, namespace, uid, deletionTimestamp } = job.metadata;
      if (finished.has(uid) || deletionTimestamp || job.spec.suspend) continue;
      if (!runs.some((run) => run.uid === uid)) runs.push({ name, namespace, uid, image: imageOf(job) });
      const verdict = await decide(job);
      // The Job may have been deleted meanwhile.
      if (verdict) await finish(job, verdict).catch(() => undefined);
    }
  }

  const running = (async () => {
    for (; !isStopped; await sleep(100)) await sync();
  })();

  return {
    runs,
    /** The names of the Jobs that have started in a namespace, in order. A Job that ran twice is there twice. */
    started: (namespace) => runs.filter((run) => run.namespace === namespace).map(({ name }) => name),
    /** Call it before the cluster stops. */
    async stop() {
      isStopped = true;
      await running;
    },
  };
}

const imageOf = (job) => job.spec.template.spec.containers[0].image;

export function byImage(job) {
  if (imageOf(job).includes('hang')) return undefined;
  return imageOf(job).includes('fail') ? 'fail' : 'succeed';
}

async function addFailedPod(cluster, { metadata: { name, namespace, uid }, spec: { template } }) {
  const metadata = {
    name: `${name}-${uid.slice(0, 5)}`,
    namespace,
    labels: template.metadata.labels,
    ownerReferences: [{ ...JOB, name, uid, controller: true }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec };
  await cluster.apply(pod);
  const [container] = template.spec.containers;
  const state = { terminated: { exitCode: 1, reason: 'Error', message: `log of ${name}` } };
  const containerStatuses = [{ name: container.name, image: container.image, imageID: '', restartCount: 0, state }];
  await cluster.setStatus(pod, { phase: 'Failed', containerStatuses });
}
