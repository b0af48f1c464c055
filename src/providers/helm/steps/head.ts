// The steps of a release's head: all that comes after its members are applied, and before they are deleted.

import { asOutput, findPresent } from '../../../kube/index.js';
import { baseKeyOf, groupBy, type JsonObject } from '../../../model/core/index.js';
import type { Claim } from '../../../model/input/index.js';
import type { Applied, Deleted, Step } from '../../contract/index.js';
import { declareIn } from '../members/declare.js';
import {
  amend,
  type Content,
  exists,
  type HelmRevision,
  readContent,
  setStatus,
  wasDeployed,
} from '../record/history.js';
import { ordinaryObjects } from '../record/manifest.js';
import { actionOf, changedMeanwhile, isOnlyUsed, orFail, refuseIfBusy } from '../record/marks.js';
import { attemptOf } from '../record/rendering.js';
import { handleOf, type ReleaseSpec, releaseName } from '../schema.js';
import { leftAlone, whyForeign } from './base.js';
import { beginWork, confirmAnswers, type ReleaseStep, runApplyHooks, runDeleteHooks } from './hooks.js';

async function baseOf(step: Step<ReleaseSpec>): Promise<Claim | undefined> {
  return (await step.claims([baseKeyOf(step.key)])).find(({ installation }) => installation === step.installation);
}

/** Runs the post hooks, marks the revision as deployed, and waits until the members are ready. */
export async function endApply(step: Step<ReleaseSpec>): Promise<Applied> {
  const work = await beginWork(step);
  const { spec, handle, history } = work;
  const base = await baseOf(step);
  const borrowed = handleOf(base).borrowed ?? false;
  if (isOnlyUsed(spec, history, base)) {
    const { number, status } = history.at(-1) as HelmRevision;
    if (status !== 'deployed') throw new Error(`${releaseName(spec)}, which something else installed, is ${status}`);
    return { handle: { revision: number }, borrowed, unchanged: true };
  }
  const revision = attemptOf(spec, history);
  if (!revision) throw new Error(changedMeanwhile(spec));
  const whyNotReady = async (): Promise<string | undefined> => (step.wait ? step.unit.awaitMembers() : undefined);
  const unchanged = revision.status === 'deployed';
  if (!unchanged) {
    const finish = async (): Promise<string | undefined> =>
      (spec.wait ? await whyNotReady() : undefined) ?? runApplyHooks(work, revision, 'post');
    const pending = await orFail(spec, step, finish());
    if (pending) return { handle, borrowed, pending };
    await markDeployed(work, revision);
  }
  for (const earlier of history.filter(
    (each) => each !== revision && wasDeployed(each) && each.status !== 'superseded',
  )) {
    await setStatus(work, earlier, 'superseded');
  }
  const applied = { handle: { revision: revision.number }, borrowed };
  const pending = await whyNotReady();
  if (pending) return { ...applied, pending };
  const output = step.exported ? await outputOf(work, await readContent(work, revision)) : undefined;
  return { ...applied, output, unchanged: unchanged && handle.revision === revision.number };
}

const DESCRIPTIONS = { install: 'Install complete', upgrade: 'Upgrade complete', rollback: 'Rollback complete' };

async function markDeployed(work: ReleaseStep, revision: HelmRevision): Promise<void> {
  const content = await readContent(work, revision);
  const action = actionOf(revision) ?? 'upgrade';
  const { description = '', last_deployed } = content.info;
  const lastRun = { phase: 'Succeeded', started_at: last_deployed, completed_at: new Date().toISOString() };
  const hooks = content.hooks?.map((hook) =>
    hook.events?.some((event) => event.endsWith(`-${action}`)) ? { ...hook, last_run: lastRun } : hook,
  );
  const info = {
    ...content.info,
    status: 'deployed',
    description: description.startsWith('Rollback to') ? description : DESCRIPTIONS[action],
  };
  await amend(work, revision, { content: { ...content, info, hooks } });
}

/** The live objects by kind and name. Of objects that share both, only one in the release's namespace is included. */
async function outputOf(work: ReleaseStep, content: Content): Promise<JsonObject> {
  const keys = (await declareIn(work, ordinaryObjects(content))).map(({ key }) => key);
  const present = await findPresent(work.connection, keys, work.signal);
  const namesakes = groupBy(present, ({ ref }) => `${ref.kind}/${ref.name}`);
  const meant = [...namesakes.values()]
    .map((all) => (all.length > 1 ? all.filter(({ ref }) => ref.namespace === work.spec.namespace) : all))
    .filter(({ length }) => length === 1);
  const kinds = new Map<string, JsonObject>();
  for (const { ref, live } of meant.flat())
    kinds.set(ref.kind, Object.assign(kinds.get(ref.kind) ?? {}, { [ref.name]: asOutput(live) }));
  return Object.fromEntries(kinds);
}

/** Checks that all members can go, and runs the pre-delete hooks while they are still there. */
export async function beginUninstall(step: Step<ReleaseSpec>): Promise<Deleted> {
  // The cluster is read beside Helm's record. The answer counts only if the release is ours.
  const holding = handleOf(step).uninstall ? undefined : step.unit.whyMemberIsHeld();
  holding?.catch(() => {});
  const work = await beginWork(step);
  const { history } = work;
  const foreign = await whyForeign(work, await baseOf(step));
  if (foreign && exists(history)) return leftAlone(foreign);
  refuseIfBusy(work, history.at(-1));
  const held = await holding;
  if (held) return { held };
  const pending = foreign ? undefined : await runDeleteHooks(work, 'preDelete');
  if (pending) return { pending };
  await confirmAnswers(work, !exists(history));
  return 'gone';
}
