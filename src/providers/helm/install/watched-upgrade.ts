import { type JobWatcher, logTail, objectName, outcomeOf, watchJobs, whyPodIsNotReady } from '../../../kube/index.js';
import { PermanentError } from '../../../model/core/index.js';
import { type Content, readHistory } from '../release/history.js';
import { type Member, membersOf } from '../release/manifest.js';
import { markFailed, save, type Work } from '../release/work.js';
import { isJob, note } from './jobs.js';

/**
 * Calls `runHelm` while watching the chart's Jobs, so that one which is removed as it ends is still seen to end. If Helm
 * fails at a hook, the error gets the hook's name and the end of its log. A chart without Jobs costs no request.
 */
export async function watchingJobs<T>(
  work: Work,
  members: Map<string, Member>,
  { hooks = [] }: Content,
  runHelm: () => Promise<T>,
): Promise<T> {
  const applyHooks = hooks.filter(({ events }) => events?.some((event) => /-(install|upgrade)$/.test(event)));
  const hookObjects = [...(await membersOf(work, ...applyHooks.map(({ manifest }) => manifest))).values()];
  const jobs = [...members.values()].filter(isJob);
  const watchers = new Map<string, JobWatcher>();
  try {
    for (const namespace of new Set([...jobs, ...hookObjects.filter(isJob)].map(({ ref }) => ref.namespace))) {
      watchers.set(namespace, await watchJobs(work.connection, namespace, work.step.signal));
    }
    const result = await runHelm().catch(async (error: Error) => {
      const faults = await failedHooks(hookObjects, watchers);
      if (faults.length === 0) faults.push(...(await unfinishedHooks(work, hookObjects).catch(() => [])));
      throw Object.assign(error, { message: [error.message, ...faults].join('\n') });
    });
    // Helm takes a hook that disappears for one that has succeeded.
    const [missed] = await failedHooks(hookObjects, watchers);
    const latest = missed && (await readHistory(work)).at(-1);
    if (latest) await markFailed(work, latest);
    if (missed) throw new PermanentError(missed);
    return result;
  } finally {
    // If this fails, the next look at the Jobs asks the server's history.
    await noteJobs(work, jobs, watchers).catch(() => {});
    for (const watcher of watchers.values()) watcher.stop();
  }
}

async function noteJobs(work: Work, jobs: Member[], watchers: Map<string, JobWatcher>): Promise<void> {
  const open = jobs.filter(({ key }) => !work.handle.jobs?.[key]?.succeeded);
  for (const job of open) {
    const seen = await watchers.get(job.ref.namespace)?.stateOf(job.ref.name);
    if (seen?.object && seen.object.metadata.uid !== work.handle.jobs?.[job.key]?.predecessor) note(work, job, seen);
  }
  if (open.length > 0) await save(work);
}

async function failedHooks(hooks: Member[], watchers: Map<string, JobWatcher>): Promise<string[]> {
  const failures = (await Promise.all([...watchers.values()].map((watcher) => watcher.failures()))).flat();
  return failures.flatMap(({ job: { metadata }, reason }) => {
    const hook = hooks.find(
      ({ ref }) => isJob({ ref }) && ref.name === metadata.name && ref.namespace === metadata.namespace,
    );
    return hook ? `the hook ${objectName(hook.ref)} failed: ${reason}` : [];
  });
}

/** Describes the hook Pods that have failed, and the hooks that Helm has given up waiting for. */
async function unfinishedHooks({ connection, signal }: Work, hooks: Member[]): Promise<string[]> {
  const described = hooks
    .filter((hook) => isJob(hook) || hook.ref.kind === 'Pod')
    .map(async ({ resource, ref }) => {
      const live = await connection.get(resource, ref, { signal });
      const state = live && (outcomeOf(live)?.state ?? 'running');
      if (!live || state === 'succeeded') return [];
      const [pod, log] = await Promise.all([whyPodIsNotReady(connection, live, signal), logTail(connection, live)]);
      const fault = `the hook ${objectName(ref)} ${state === 'failed' ? 'failed' : 'has not finished'}`;
      return [`${fault}${pod ? `: ${pod}` : ''}${log ? `. The end of its log:\n${log}` : ''}`];
    });
  return (await Promise.all(described)).flat();
}
