import { asOutput, objectName } from '../../../kube/index.js';
import { type JsonObject, MultiMap, PermanentError } from '../../../model/core/index.js';
import type { Applied, CompositeStep } from '../../contract/index.js';
import { needsOf } from '../input/needs.js';
import { applyCrds, areCrdsSettled } from '../release/crds.js';
import { repair } from '../release/drift.js';
import {
  amend,
  exists,
  isAsDeclared,
  isMarked,
  MARK,
  type Revision,
  readHistory,
  wasAutoInstalled,
} from '../release/history.js';
import { type Inspection, inspect } from '../release/inspect.js';
import { describeRemaining, findPresent, isTerminating, type Present } from '../release/present.js';
import { beginWork, markFailed, refuseIfBusy, save, type Work } from '../release/work.js';
import { type ReleaseSpec, releaseName } from '../schema.js';
import { stayingAfterUninstall } from '../uninstall/leaving.js';
import { awaitJobs, hasJobToRepeat, isJob } from './jobs.js';
import { finishAdoption } from './other-writers.js';
import { firstNotReady } from './readiness.js';
import { lowerShields } from './shield.js';
import { upgrade } from './upgrade.js';

export async function install(step: CompositeStep<ReleaseSpec>): Promise<Applied> {
  const work = await beginWork(step);
  const history = await readHistory(work);
  const latest = history.at(-1);
  if (!latest || !exists(history)) delete work.handle.borrowed;
  else if ((await takeOn(work, history, latest)) === 'use as it is') return use(work, latest);
  delete work.handle.uninstall;
  delete work.handle.podOwners;
  await lowerShields(work);

  const current = latest && isAsDeclared(latest, work.spec) ? latest : undefined;
  const hasNewCrds = current && (await areCrdsSettled(work, work.handle)) ? false : await applyCrds(work);
  let found = current && (await inspect(work, current));
  const needsUpgrade = !found || found.missing.length > 0 || hasJobToRepeat(work, found);
  if (!found || needsUpgrade) {
    await upgrade(work, history, found !== undefined);
    found = await inspect(work, await upgradedRevision(work));
  }
  // An upgrade by Helm 3 leaves some drift, and no upgrade removes the fields that an object had as a plain manifest.
  const isRepaired = [await finishAdoption(work, found), await repair(work, found)].includes(true);
  const applied = await settle(work, isRepaired ? await inspect(work, found.revision) : found);
  return needsUpgrade || isRepaired || hasNewCrds ? applied : { ...applied, unchanged: true };
}

async function upgradedRevision(work: Work): Promise<Revision> {
  const latest = (await readHistory(work)).at(-1);
  if (latest && isAsDeclared(latest, work.spec)) return latest;
  throw new Error(`something else changed ${releaseName(work.spec)} while it was being applied`);
}

/** Unlike `install`, this does not answer a missing object with a new revision, which could go on without end. */
export async function awaitReady(step: CompositeStep<ReleaseSpec>): Promise<Applied> {
  const work = await beginWork(step);
  const latest = (await readHistory(work)).at(-1);
  if (!latest || !isAsDeclared(latest, work.spec) || work.handle.replacing) return install(step);
  return settle(work, await inspect(work, latest));
}

/** Decides whether an existing release is Coppice's, is adopted or is only used. Prepares it for an upgrade. */
async function takeOn(work: Work, history: Revision[], latest: Revision): Promise<'use as it is' | 'upgrade'> {
  const { step, spec, handle } = work;
  const marked = isMarked(history);
  const isOurs = marked && step.handle !== undefined && !handle.borrowed;
  if (!isOurs) {
    if (spec.autoInstalled) {
      handle.borrowed = true;
      // Only a release that Coppice auto-installed and later abandoned is upgraded. Someone else's is used as it is.
      if (!wasAutoInstalled(latest)) return 'use as it is';
    } else if (handle.borrowed ? step.adoptRequested : step.adopt) {
      delete handle.borrowed;
    } else {
      throw new PermanentError(
        `${releaseName(spec)} exists, and Coppice did not install it. Pass --adopt to take it over`,
      );
    }
    await save(work);
  }
  refuseIfBusy(work, latest);
  // No two attempts overlap, so a pending revision of Coppice's own is that of an attempt that has died.
  if (latest.status.startsWith('pending') || latest.status === 'uninstalling') await markFailed(work, latest);
  if (!marked) await amend(work, latest, { labels: MARK });
  return 'upgrade';
}

function use(work: Work, latest: Revision): Applied {
  if (latest.status !== 'deployed') {
    throw new Error(`${releaseName(work.spec)}, which something else installed, is ${latest.status}`);
  }
  return { handle: { borrowed: true, revision: latest.number }, borrowed: true, covers: [], unchanged: true };
}

/** Records what the release contains now and what it has dropped, and reports whether its objects are ready. */
async function settle(work: Work, found: Inspection): Promise<Applied> {
  const { step, handle } = work;
  const { members, present, missing } = found;
  const dropped = await unrecorded(
    work,
    work.covers.filter((key) => !members.has(key)),
  );
  handle.needs = needsOf(members);
  handle.staying = await stayingAfterUninstall(work, found);
  delete handle.replacing;
  const contents = { covers: [...members.keys()], dropped, borrowed: handle.borrowed ?? false };

  // An object that was terminating when Helm applied it has to be created again once it is gone.
  const terminating = present.filter((each) => isTerminating(each) && !isJob(each));
  if (terminating.length > 0) {
    handle.replacing = true;
    await save(work);
    return { ...contents, handle, pending: describeRemaining(terminating) };
  }
  if (step.wait && missing[0]) throw new Error(`${objectName(missing[0].ref)} was deleted as soon as it was made`);
  const jobs = await awaitJobs(work, found);
  return {
    ...contents,
    handle: { ...handle, revision: found.revision.number },
    pending: step.wait ? ((await firstNotReady(work, present)) ?? jobs) : undefined,
    output: step.exported ? outputOf(present, work.spec.namespace) : undefined,
  };
}

/** Returns the keys of the objects that exist and have no record of their own: the drops that the plan missed. */
async function unrecorded(work: Work, keys: string[]): Promise<string[]> {
  if (keys.length === 0) return [];
  const own = (await work.claims(keys)).filter(
    ({ installation, contains }) => installation === work.installation && !contains,
  );
  const recorded = new Set(own.map(({ key }) => key));
  return (
    await findPresent(
      work,
      keys.filter((key) => !recorded.has(key)),
    )
  ).map(({ key }) => key);
}

/** The live objects by kind and name. Of objects that share both, only one in the release's namespace is included. */
function outputOf(present: Present[], namespace: string): JsonObject {
  const namesakes = new MultiMap<Present>();
  for (const object of present) namesakes.add(`${object.ref.kind}/${object.ref.name}`, object);
  const meant = [...namesakes.values()]
    .map((all) => (all.length > 1 ? all.filter(({ ref }) => ref.namespace === namespace) : all))
    .filter(({ length }) => length === 1);
  const kinds = new Map<string, JsonObject>();
  for (const { ref, live } of meant.flat()) {
    kinds.set(ref.kind, Object.assign(kinds.get(ref.kind) ?? {}, { [ref.name]: asOutput(live) }));
  }
  return Object.fromEntries(kinds);
}
