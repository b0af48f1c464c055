import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { type Change, watchObjects } from '../api/watch.js';
import { JOBS } from '../objects/built-in.js';
import type { LiveObject } from '../objects/object.js';
import { describeFailure } from './log.js';
import { checkJob, type JobState, outcomeOf } from './outcome.js';

export interface JobWatcher {
  /** The state of the newest Job of this name, even if it has been removed. A failure's reason ends with its log. */
  stateOf(name: string): Promise<JobState>;
  /** The Jobs that have failed since the watch began, each with the reason and the end of its log. */
  failures(): Promise<{ job: LiveObject; reason: string }[]>;
  stop(): void;
}

/**
 * Watches the Jobs of one namespace until `stop` is called or `signal` aborts. Start it before whatever creates them,
 * so that it sees the end of a Job that is removed as soon as it finishes. If the account may not watch Jobs, it knows
 * only those that still exist.
 */
export async function watchJobs(connection: Connection, namespace: string, signal: AbortSignal): Promise<JobWatcher> {
  const stopping = new AbortController();
  const newest = new Map<string, LiveObject>();
  const failed = new Map<string, { job: LiveObject; reason: Promise<string> }>();
  const failedEarlier = new Set<string>();
  let hasListed = false;

  function record({ object }: Change): void {
    const { uid, name } = object.metadata;
    newest.set(name, object);
    const outcome = outcomeOf(object);
    if (outcome?.state !== 'failed' || failed.has(uid) || failedEarlier.has(uid)) return;
    // The log is read at once, because the Job's Pods may be removed with it.
    if (hasListed) failed.set(uid, { job: object, reason: describeFailure(connection, outcome.reason, object) });
    else failedEarlier.add(uid);
  }

  const selection = { namespace, signal: AbortSignal.any([signal, stopping.signal]) };
  const watch = await watchObjects(connection, JOBS, selection, record).catch(ignoring(403));
  hasListed = true;

  async function stateOf(name: string): Promise<JobState> {
    // The server is asked first, because the watch may lag behind whatever has just created the Job.
    const live = await connection.get(JOBS, { namespace, name }, { signal });
    const object = live ?? newest.get(name);
    const outcome = object && outcomeOf(object);
    if (live && !outcome) return { state: 'running', exists: true, object: live };
    const seen = object?.metadata ?? { resourceVersion: watch?.startedAt };
    const found = outcome
      ? { ...outcome, exists: live !== undefined, object }
      : await checkJob(connection, JOBS, { namespace, name }, seen, signal);
    if (found.state !== 'failed') return found;
    const described = failed.get(found.object?.metadata.uid ?? '')?.reason;
    return { ...found, reason: await (described ?? describeFailure(connection, found.reason, found.object)) };
  }

  return {
    stateOf,
    failures: () => Promise.all([...failed.values()].map(async ({ job, reason }) => ({ job, reason: await reason }))),
    stop: () => stopping.abort(),
  };
}
