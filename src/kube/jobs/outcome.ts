import { valueAt } from '../../model/core/index.js';
import type { Connection, Place } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { eventsAbout } from '../live/events.js';
import { finalState, follow, type Seen, stopFollowing } from '../live/follow.js';
import { JOBS } from '../objects/built-in.js';
import { conditionOf, describeCondition, isTrue } from '../objects/conditions.js';
import { type GroupKind, type KubeObject, kindName, type LiveObject } from '../objects/object.js';

export type JobOutcome = { state: 'succeeded' } | { state: 'failed'; reason: string };

export type JobState =
  /** `object` is the last state that was seen. It is undefined if only an Event tells of the outcome. */
  | (JobOutcome & { exists: boolean; object?: LiveObject })
  | { state: 'running'; exists: true; object: LiveObject }
  /** The Job does not exist, and nothing shows that it finished. */
  | { state: 'unknown'; exists: false; object?: LiveObject };

/** Whether a hook of this kind is waited for until it ends. */
export const runsToCompletion = (kind: GroupKind): boolean =>
  ['Job.batch', 'Pod', 'Workflow.argoproj.io'].includes(kindName(kind));

/** Returns how a Job, Pod or Argo Workflow ended, or undefined if it has not. */
export function outcomeOf(object: KubeObject): JobOutcome | undefined {
  if (object.kind === JOBS.kind) {
    const failed = conditionOf(object, 'Failed');
    if (failed?.status === 'True') return { state: 'failed', reason: describeCondition(failed) };
    return isTrue(object, 'Complete') ? { state: 'succeeded' } : undefined;
  }
  const phase = valueAt(object, ['status', 'phase']);
  if (phase === 'Succeeded') return { state: 'succeeded' };
  if (phase !== 'Failed' && phase !== 'Error') return undefined;
  return { state: 'failed', reason: String(valueAt(object, ['status', 'message']) ?? `its phase is ${phase}`) };
}

/**
 * Finds out how far a Job is, even if `ttlSecondsAfterFinished` has removed it. It never infers an outcome from the
 * Job's absence. Without a uid in `seen`, it looks for any Job of this name since `seen.resourceVersion`.
 */
export async function checkJob(
  connection: Connection,
  resource: Resource,
  place: Place,
  seen: Seen,
  signal: AbortSignal,
): Promise<JobState> {
  const live = await follow(connection, resource, place, seen, signal);
  const exists = live !== undefined && (!seen.uid || seen.uid === live.metadata.uid);
  const object = exists ? live : await finalState(connection, resource, place, seen, signal);
  const outcome = object ? outcomeOf(object) : await outcomeInEvents(connection, place.namespace, seen.uid, signal);
  if (exists && !outcome) return { state: 'running', exists, object: live };
  if (seen.uid) stopFollowing(seen.uid);
  return outcome ? { ...outcome, exists, object } : { state: 'unknown', exists: false, object };
}

const FAILURE_EVENTS = [
  'BackoffLimitExceeded',
  'DeadlineExceeded',
  'PodFailurePolicy',
  'MaxFailedIndexesExceeded',
  'FailedIndexes',
];

/** The Job controller reports each outcome in an Event, which outlives the Job by about an hour. */
async function outcomeInEvents(
  connection: Connection,
  namespace: string | undefined,
  uid: string | undefined,
  signal?: AbortSignal,
): Promise<JobOutcome | undefined> {
  if (!uid) return undefined;
  for (const { reason, message } of await eventsAbout(connection, namespace, uid, signal)) {
    if (reason === 'Completed') return { state: 'succeeded' };
    if (FAILURE_EVENTS.includes(String(reason))) return { state: 'failed', reason: `${reason}: ${message}` };
  }
  return undefined;
}
