// Makes each Job of a chart run once for its spec. Helm neither waits for a Job nor remembers one that was cleaned up.
import { LRUCache } from 'lru-cache';
import {
  checkJob,
  currentVersion,
  describeFailure,
  type GroupKind,
  hasTtl,
  isKind,
  isSuspended,
  JOBS,
  type JobState,
  type LiveObject,
  objectName,
  outcomeOf,
  startFollowing,
  UNKNOWN_OUTCOME,
  wakeOnChange,
  whyPodIsNotReady,
  workOf,
} from '../../../kube/index.js';
import { PermanentError } from '../../../model/core/index.js';
import type { Inspection } from '../release/inspect.js';
import type { Member } from '../release/manifest.js';
import { save, type Work } from '../release/work.js';
import type { JobRun } from '../schema.js';

export const isJob = ({ ref }: { ref: GroupKind }): boolean => isKind(ref, JOBS);

/** By uid, the reasons with a log of the failed Jobs that are gone, whose logs cannot be read again. */
const fullReasons = new LRUCache<string, string>({ max: 100 });

const jobsIn = (members: Map<string, Member>): Member[] => [...members.values()].filter(isJob);

/** The recorded run of this Job, unless that was for another spec. */
function runOf({ handle }: Work, { key, object }: Member): JobRun | undefined {
  const run = handle.jobs?.[key];
  return run?.work === workOf(object) ? run : undefined;
}

/** Adds what has been seen of a Job to its record. The caller saves the handle. */
export function note(work: Work, job: Member, seen: JobState): void {
  const { uid, resourceVersion } = seen.object?.metadata ?? {};
  const run: JobRun = { ...runOf(work, job), work: workOf(job.object), ...(uid && { uid, resourceVersion }) };
  if (seen.state === 'succeeded') run.succeeded = true;
  if (seen.state === 'failed') {
    const condition = seen.object && outcomeOf(seen.object);
    run.failure = condition?.state === 'failed' ? condition.reason : (run.failure ?? 'it has failed');
    if (!seen.exists && uid) fullReasons.set(uid, seen.reason);
  }
  work.handle.jobs = { ...work.handle.jobs, [job.key]: run };
}

async function stateOf(
  { connection, step }: Work,
  job: Member,
  run: JobRun | undefined,
  live?: LiveObject,
): Promise<JobState> {
  if (live) return { state: 'running', ...outcomeOf(live), exists: true, object: live };
  if (!run || run.succeeded) return { state: 'succeeded', exists: false };
  if (run.failure) return { state: 'failed', reason: fullReasons.get(run.uid ?? '') ?? run.failure, exists: false };
  return checkJob(connection, JOBS, job.ref, run, step.signal);
}

/**
 * Records the Jobs that an upgrade is about to start, and returns those that Helm must leave out because they have run.
 * `deployed` has the objects of the last revision that worked.
 */
export async function prepareJobs(
  work: Work,
  members: Map<string, Member>,
  deployed: Map<string, Member>,
): Promise<Member[]> {
  const { connection, step, handle } = work;
  const finished: Member[] = [];
  for (const job of jobsIn(members)) {
    const run = runOf(work, job);
    const earlier = deployed.get(job.key);
    // A release that was adopted, or installed by Coppice 0.1, has no record of its Jobs' runs.
    const ranUnrecorded =
      !run && !handle.jobs?.[job.key]?.uid && earlier && workOf(earlier.object) === workOf(job.object);
    // The resource version is read before the Job, so that a watch from it cannot miss the end of a Job that exists
    // now.
    const resourceVersion = await currentVersion(connection, JOBS, job.ref, step.signal);
    const live = await connection.get(JOBS, job.ref, { signal: step.signal });
    const isPredecessor = live && run?.predecessor === live.metadata.uid;
    const seen = (run || ranUnrecorded) && !isPredecessor ? await stateOf(work, job, run, live) : undefined;
    if (seen && (seen.exists || (await countsAsRun(work, job, seen)))) {
      note(work, job, seen);
      if (!seen.exists || (seen.state === 'succeeded' && hasTtl(job.object))) finished.push(job);
    } else {
      const intent = { work: workOf(job.object), resourceVersion, predecessor: live?.metadata.uid };
      handle.jobs = { ...handle.jobs, [job.key]: intent };
    }
  }
  if (handle.jobs) handle.jobs = Object.fromEntries(Object.entries(handle.jobs).filter(([key]) => members.has(key)));
  return finished;
}

/** Whether a Job that no longer exists must not be started again. Throws if it failed and no run has reported that. */
async function countsAsRun(work: Work, job: Member, seen: JobState): Promise<boolean> {
  const run = runOf(work, job);
  if (seen.state === 'succeeded') return true;
  const wasCreated = run?.uid ?? seen.object;
  if (!wasCreated || isSuspended(job.object) || (run?.failedIn && run.failedIn !== work.step.runId)) return false;
  return work.step.wait ? fail(work, job, seen) : seen.state === 'unknown';
}

/** Whether an earlier run has reported a Job as failed that is gone now. An upgrade then runs it again. */
export function hasJobToRepeat(work: Work, { members, present }: Inspection): boolean {
  return jobsIn(members).some((job) => {
    const failedIn = runOf(work, job)?.failedIn;
    return failedIn !== undefined && failedIn !== work.step.runId && !present.some(({ key }) => key === job.key);
  });
}

/** Records how far the release's Jobs are. Returns what it waits for, and throws if a Job has not succeeded. */
export async function awaitJobs(work: Work, { members, present }: Inspection): Promise<string | undefined> {
  const { connection, step } = work;
  let pending: string | undefined;
  for (const job of jobsIn(members)) {
    const seen = await stateOf(work, job, runOf(work, job), present.find(({ key }) => key === job.key)?.live);
    note(work, job, seen);
    if (!step.wait || seen.state === 'succeeded' || isSuspended(seen.object ?? job.object)) continue;
    if (seen.state !== 'running') return fail(work, job, seen);
    startFollowing(connection, JOBS, seen.object);
    wakeOnChange(seen.object.metadata.uid, step.wake);
    if (pending) continue;
    const pod = await whyPodIsNotReady(connection, seen.object, step.signal);
    pending = `${objectName(job.ref)}: it is not Complete yet${pod ? `: ${pod}` : ''}`;
  }
  return pending;
}

async function fail(work: Work, job: Member, seen: JobState): Promise<never> {
  note(work, job, seen);
  Object.assign(runOf(work, job) as JobRun, { failedIn: work.step.runId });
  await save(work);
  const reason =
    seen.state === 'failed' ? await describeFailure(work.connection, seen.reason, seen.object) : UNKNOWN_OUTCOME;
  throw new PermanentError(`${objectName(job.ref)}: ${reason}`);
}
