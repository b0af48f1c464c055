// Makes a Job run once for each spec. These functions wrap those for ordinary objects, and add `job` to the handle.

import {
  asOutput,
  type Connection,
  checkJob,
  connectTo,
  currentVersion,
  describeFailure,
  hasTtl,
  isKind,
  isSuspended,
  JOBS,
  type JobState,
  type KubeObject,
  type ObjectSpec,
  refOf,
  type Seen,
  UNKNOWN_OUTCOME,
  wakeOnChange,
  whyPodIsNotReady,
  workOf,
} from '../../kube/index.js';
import { at, type Json, type JsonObject, PermanentError } from '../../model/core/index.js';
import { hashOf } from '../../support/index.js';
import type { Applied, Observation, Subject } from '../contract/index.js';
import { foundOf, handleIn } from './handle.js';
import type { Apply, ObjectStep, Observe } from './step.js';

/** One run of a Job. Without a uid, it records the intent to create the Job. */
type JobRun = Seen & {
  /** A digest of what the Job does. A Job with another digest is another run. */
  work: string;
  /** A digest of the manifest that was last sent. */
  manifest?: string;
  succeeded?: true;
  /** The Coppice run that sent the Job. It does not start the Job again if someone deletes it. */
  sentIn?: string;
  /** The Coppice run that reported this Job as failed. Only a later one may start it again. */
  failedIn?: string;
};

const isJob = (spec: ObjectSpec): boolean => spec.object.kind === JOBS.kind && isKind(refOf(spec), JOBS);
const runIn = (handle: Json | undefined): JobRun | undefined => (handle as { job?: JobRun } | undefined)?.job;
const withRun = (handle: Json | undefined, job: JobRun): Json => ({ ...(handle as JsonObject), job });

/** Wraps `observe`, so that a Job which has finished and was cleaned up is not missing. */
export const observingJobs =
  (observe: Observe): Observe =>
  async (subjects) =>
    (await observe(subjects)).map((observation, index) => corrected(at(subjects, index), observation));

function corrected(subject: Subject<ObjectSpec>, observation: Observation): Observation {
  if (observation.state !== 'absent' || !isJob(subject.spec)) return observation;
  const run = runIn(subject.handle);
  if (run?.succeeded) return { state: 'current' };
  if (!subject.uid || !hasTtl(subject.spec.object) || isSuspended(subject.spec.object)) return observation;
  // The TTL has removed the Job. If a run of it is recorded, nobody waited for its outcome, so `present` makes a step
  // look for that. A record from release 0.1 has no run, and counts as finished.
  return { state: run ? 'present' : 'current' };
}

/** Wraps `apply` or `awaitReady`. */
export const runningJobsOnce =
  (apply: Apply): Apply =>
  (step) =>
    isJob(step.spec) ? applyJob(step, apply) : apply(step);

async function applyJob(step: ObjectStep, apply: Apply): Promise<Applied> {
  const { spec, signal } = step;
  const connection = await connectTo(spec, signal);
  const [ref, work] = [refOf(spec), workOf(spec.object)];
  const run = runIn(step.handle);
  if (run?.work !== work) return start(connection, step, apply, work);

  if (run.succeeded) {
    const live = await connection.get(JOBS, ref, { signal });
    if (!live || live.metadata.deletionTimestamp) return { unchanged: true, ...outputOf(step, undefined) };
    if (live.metadata.uid !== run.uid) return start(connection, step, apply, work);
  }
  const job = await checkJob(connection, JOBS, ref, run, signal);
  const uid = run.uid ?? job.object?.metadata.uid;
  // Only the intent was recorded. Unless the Job has come and gone since, sending it is safe.
  if (!run.uid && (!uid || job.exists)) return send(connection, step, apply, run);

  if (job.exists) {
    // A Job with a TTL can vanish at any moment, and applying it then would start it again. So it is sent only if needed.
    const isAsSent = run.manifest === hashOf(spec.object) && (hasTtl(spec.object) || run.sentIn === step.runId);
    return isAsSent ? judge(connection, step, run, job) : send(connection, step, apply, run);
  }
  const wasRemovedByHand = job.state === 'unknown' && (job.object !== undefined || !hasTtl(spec.object));
  const isOfEarlierRun = ![run.sentIn, run.failedIn].includes(step.runId);
  if (isOfEarlierRun && (run.failedIn || wasRemovedByHand || isSuspended(spec.object)))
    return start(connection, step, apply, work);
  return judge(connection, step, { ...run, uid }, job);
}

/** Records the version from which the Job can be found in the server's history, in case a crash follows its creation. */
async function start(connection: Connection, step: ObjectStep, apply: Apply, work: string): Promise<Applied> {
  const resourceVersion = await currentVersion(connection, JOBS, refOf(step.spec), step.signal);
  const run = { work, ...(resourceVersion && { resourceVersion }) };
  await step.save({ handle: withRun(step.handle, run) });
  return send(connection, step, apply, run);
}

async function send(connection: Connection, step: ObjectStep, apply: Apply, run: JobRun): Promise<Applied> {
  const save: ObjectStep['save'] = (found) =>
    step.save({ ...found, handle: withRun(found.handle ?? step.handle, run) });
  const applied = await apply({ ...step, wait: false, save });
  const { uid, handle = step.handle } = applied;
  if (applied.pending || !uid) return { ...applied, ...(applied.handle && { handle: withRun(handle, run) }) };
  const resourceVersion = (handle as Seen | undefined)?.resourceVersion ?? run.resourceVersion;
  const sent = {
    work: run.work,
    manifest: hashOf(step.spec.object),
    sentIn: step.runId,
    uid,
    ...(resourceVersion && { resourceVersion }),
  };
  const job = await checkJob(connection, JOBS, refOf(step.spec), sent, step.signal);
  const judged = await judge(connection, { ...step, uid, handle }, sent, job);
  return { ...judged, unchanged: applied.unchanged };
}

async function judge(connection: Connection, step: ObjectStep, run: JobRun, job: JobState): Promise<Applied> {
  const { object, state } = job;
  const { takenOver, replacedIn } = handleIn(step.handle);
  const { handle } =
    object && job.exists ? foundOf(refOf(step.spec), object.metadata, { takenOver, replacedIn }) : step;
  const seen: JobRun = { ...run, ...(object && { resourceVersion: object.metadata.resourceVersion }) };
  const found = { uid: run.uid, handle: withRun(handle, state === 'succeeded' ? { ...seen, succeeded: true } : seen) };
  if (state === 'running' && step.wait && !isSuspended(object)) {
    wakeOnChange(run.uid, step.wake);
    const pod = await whyPodIsNotReady(connection, object, step.signal);
    return { ...found, pending: `it is not Complete yet${pod ? `: ${pod}` : ''}` };
  }
  if (step.wait && (state === 'failed' || state === 'unknown')) {
    await step.save({ uid: run.uid, handle: withRun(handle, { ...seen, failedIn: step.runId }) });
    throw new PermanentError(
      state === 'failed' ? await describeFailure(connection, job.reason, object) : UNKNOWN_OUTCOME,
    );
  }
  return {
    ...found,
    ...(step.spec.release && { unready: state !== 'succeeded' && !step.wait }),
    ...outputOf(step, object),
  };
}

/** A Job that no longer exists exports its manifest. */
function outputOf({ exported, spec }: ObjectStep, live: KubeObject | undefined): Pick<Applied, 'output'> {
  return exported ? { output: asOutput(live ?? spec.object) } : {};
}
