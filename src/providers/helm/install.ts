import { objectName, whyNotReady } from '../../kube/index.js';
import type { JsonObject } from '../../model/core/index.js';
import { MultiMap, PermanentError } from '../../model/core/index.js';
import type { Applied, CompositeStep } from '../contract/index.js';
import {
  amend,
  exists,
  isAsDeclared,
  isMarked,
  MARK,
  type Revision,
  readHistory,
  wasAutoInstalled,
} from './history.js';
import { describeRemaining, isTerminating, type Obstacle, type Present, sweep } from './leaving.js';
import { needsOf } from './needs.js';
import { type ReleaseSpec, releaseName } from './schema.js';
import { type Survey, stayingAfterUninstall, survey } from './survey.js';
import { upgrade } from './upgrade.js';
import { beginWork, markFailed, save, unlock, type Work } from './work.js';

export async function install(step: CompositeStep<ReleaseSpec>): Promise<Applied> {
  const work = await beginWork(step, 'apply');
  const history = await readHistory(work);
  const latest = history.at(-1);
  if (!latest || !exists(history)) delete work.handle.borrowed;
  else if ((await takeOn(work, history, latest)) === 'use as it is') return use(work, latest);

  const found = latest && isAsDeclared(latest, work.spec) ? await survey(work, latest) : undefined;
  if (found?.missing.length === 0) return { ...(await settle(work, found)), unchanged: true };

  const obstacle = await upgrade(work, history, found !== undefined);
  if (obstacle) return waitOrRefuse(work, obstacle);
  const upgraded = (await readHistory(work)).at(-1);
  if (!upgraded || !isAsDeclared(upgraded, work.spec)) {
    throw new Error(`something else changed ${releaseName(work.spec)} while it was being applied`);
  }
  return settle(work, await survey(work, upgraded));
}

/** Unlike `install`, this does not answer a missing object with a new revision, which could go on without end. */
export async function awaitReady(step: CompositeStep<ReleaseSpec>): Promise<Applied> {
  const work = await beginWork(step, 'apply');
  const latest = (await readHistory(work)).at(-1);
  if (!latest || !isAsDeclared(latest, work.spec) || work.handle.replacing) return install(step);
  return settle(work, await survey(work, latest));
}

/** Settles whose an existing release is, and makes it fit for an upgrade. */
async function takeOn(work: Work, history: Revision[], latest: Revision): Promise<'use as it is' | 'upgrade'> {
  const { step, spec, handle } = work;
  const marked = isMarked(history);
  const isOurs = marked && step.handle !== undefined && !handle.borrowed;
  if (!isOurs) {
    if (spec.autoInstalled) {
      handle.borrowed = true;
      // One that an earlier installation auto-installed and abandoned still follows the chart that needs it.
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
  await unlock(work, latest);
  // Helm upgrades no release that is half uninstalled.
  if (latest.status === 'uninstalling') await markFailed(work, latest);
  if (!marked) await amend(work, latest, { labels: MARK });
  return 'upgrade';
}

function use(work: Work, latest: Revision): Applied {
  if (latest.status !== 'deployed') {
    throw new Error(`${releaseName(work.spec)}, which something else installed, is ${latest.status}`);
  }
  return { handle: { borrowed: true, revision: latest.number }, borrowed: true, covers: [], unchanged: true };
}

function waitOrRefuse({ handle, covers }: Work, obstacle: Obstacle): Applied {
  if ('held' in obstacle) throw new PermanentError(`the upgrade is refused: ${obstacle.held}`);
  return { ...obstacle, handle, covers };
}

/** Waits until what the release has dropped is gone, which `--no-wait` does not waive, and the rest is ready. */
async function settle(work: Work, found: Survey): Promise<Applied> {
  const { step, handle } = work;
  const { members, present, missing } = found;
  const dropped = work.covers.filter((key) => !members.has(key));
  work.covers = [...dropped, ...members.keys()];
  handle.needs = needsOf(members, work.spec.context);
  handle.staying = await stayingAfterUninstall(work, found);
  handle.borrowedNamespaces = handle.borrowedNamespaces?.filter((key) => members.has(key) || dropped.includes(key));
  delete handle.replacing;

  const terminating = present.filter(isTerminating);
  if (terminating.length > 0) {
    handle.replacing = true;
    await save(work);
    return waitOrRefuse(work, { pending: describeRemaining(terminating) });
  }
  const obstacle = await sweep(work, dropped);
  if (obstacle) return waitOrRefuse(work, obstacle);

  if (step.wait && missing[0]) throw new Error(`${objectName(missing[0].ref)} was deleted as soon as it was made`);
  return {
    handle: { ...handle, revision: found.revision.number },
    covers: [...members.keys()],
    borrowed: handle.borrowed ?? false,
    pending: step.wait ? firstNotReady(present) : undefined,
    output: step.exported ? outputOf(present, work.spec.namespace) : undefined,
  };
}

function firstNotReady(present: Present[]): string | undefined {
  for (const { ref, live } of present) {
    const why = whyNotReady(live);
    if (why) return `${objectName(ref)}: ${why}`;
  }
  return undefined;
}

/** A kind and name that several objects share means the one in the release's namespace, or else none. */
function outputOf(present: Present[], namespace: string): JsonObject {
  const namesakes = new MultiMap<Present>();
  for (const object of present) namesakes.add(`${object.ref.kind}/${object.ref.name}`, object);
  const meant = [...namesakes.values()]
    .map((all) => (all.length > 1 ? all.filter(({ ref }) => ref.namespace === namespace) : all))
    .filter(({ length }) => length === 1);
  const kinds = new Map<string, JsonObject>();
  for (const { ref, live } of meant.flat()) {
    const { managedFields: _, ...metadata } = live.metadata;
    kinds.set(ref.kind, Object.assign(kinds.get(ref.kind) ?? {}, { [ref.name]: { ...live, metadata } }));
  }
  return Object.fromEntries(kinds);
}
