import {
  clearHooks,
  confirmCluster,
  HookError,
  type HookPhase,
  type HookProgress,
  HookRecords,
  runHooks,
} from '../../../kube/index.js';
import { withCause } from '../../../model/core/index.js';
import { maskSecrets } from '../../../support/index.js';
import type { Step } from '../../contract/index.js';
import { declareIn, requireObjectsInScope } from '../members/declare.js';
import { type Content, type HelmRevision, readContent, readHelmHistory } from '../record/history.js';
import { hookObjects, phasesOf, secretsIn } from '../record/manifest.js';
import { actionOf } from '../record/marks.js';
import { type Site, siteOf } from '../record/site.js';
import { handleOf, type ReleaseHandle, type ReleaseSpec } from '../schema.js';

/** One call of the step of a head or a base. */
export interface ReleaseStep extends Site<ReleaseSpec> {
  step: Step<ReleaseSpec>;
  handle: ReleaseHandle;
  history: HelmRevision[];
}

export async function beginWork(step: Step<ReleaseSpec>): Promise<ReleaseStep> {
  const site = await siteOf(step.spec, step.signal);
  return { ...site, step, handle: handleOf(step), history: await readHelmHistory(site) };
}

/** Makes sure that the step's answers came from the recorded cluster. Only an absence always takes a request for that. */
export async function confirmAnswers({ connection, spec, signal }: ReleaseStep, hasAbsence: boolean): Promise<void> {
  if (hasAbsence || !connection.identity.stillTrusts(spec.cluster))
    await confirmCluster(connection, spec.cluster, signal);
}

export const save = ({ step, handle }: ReleaseStep): Promise<void> => step.save({ handle: { ...handle } });

/** Runs the hooks of one phase as far as it can. Returns what it waits for, or undefined once they have succeeded. */
async function runPhase(
  work: ReleaseStep,
  content: Content,
  phase: HookPhase,
  progress: HookProgress | undefined,
  note: (progress: HookProgress) => void,
): Promise<string | undefined> {
  const { connection, spec, step } = work;
  await requireObjectsInScope(work, () => hookObjects(content));
  const run = {
    connection,
    phase,
    progress,
    objects: hookObjects(content),
    namespace: spec.namespace,
    signal: step.signal,
    wake: step.wake,
  };
  const records = new HookRecords(step, spec, step.name);
  const saveProgress = (now: HookProgress): Promise<void> => {
    note(now);
    return save(work);
  };
  return runHooks({ ...run, dialect: 'helm', records, save: saveProgress }).catch((error: Error) => {
    if (error instanceof HookError && phase.endsWith('-delete'))
      withCause(error, { kind: 'hook-failed', hook: error.hook, isOptional: true });
    throw Object.assign(error, { message: maskSecrets(error.message, secretsIn(content)) });
  });
}

/** Runs the hooks before or after a revision's objects. A retry goes on where the last attempt stopped. */
export async function runApplyHooks(
  work: ReleaseStep,
  revision: HelmRevision,
  side: 'pre' | 'post',
): Promise<string | undefined> {
  const { handle } = work;
  const of = revision.metadata.uid;
  const progress = handle.hooks?.of === of ? handle.hooks.progress : undefined;
  return runPhase(
    work,
    await readContent(work, revision),
    `${side}-${actionOf(revision) ?? 'upgrade'}`,
    progress,
    (now) => {
      handle.hooks = { of, progress: now };
    },
  );
}

const PHASES = { preDelete: 'pre-delete', postDelete: 'post-delete' } as const;

export async function runDeleteHooks(work: ReleaseStep, name: keyof typeof PHASES): Promise<string | undefined> {
  const { spec, handle, history } = work;
  const progress = handle.uninstall?.[name];
  const latest = history.at(-1);
  if (!latest || latest.status === 'uninstalled' || progress === 'done' || spec.noHooks) return undefined;
  const content = await readContent(work, latest);
  // A `helm uninstall` that has come this far has run the hooks already.
  const own = content.hooks?.filter(({ events }) => events?.includes(PHASES[name])) ?? [];
  if (latest.status === 'uninstalling' && own.every((hook) => hook.last_run?.phase === 'Succeeded')) return undefined;
  return runPhase(work, content, PHASES[name], progress, (now) => {
    handle.uninstall = { ...handle.uninstall, [name]: now };
  });
}

/** Deletes what the delete hooks have left, which no later run would know of. Returns what that waits for. */
export async function clearDeleteHooks(work: ReleaseStep): Promise<string | undefined> {
  const { connection, step, history } = work;
  const latest = history.at(-1);
  const hooks = latest ? hookObjects(await readContent(work, latest)) : [];
  const named = hooks.filter((hook) => hook.metadata.name && phasesOf(hook).some((phase) => phase.endsWith('-delete')));
  const keys = (await declareIn(work, named)).map(({ key }) => key);
  return clearHooks(connection, keys, step);
}
