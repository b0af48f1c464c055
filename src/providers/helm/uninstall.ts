import { confirmCluster } from '../../kube/index.js';
import type { Claim } from '../../model/input/index.js';
import type { CompositeStep, Deleted } from '../contract/index.js';
import { uninstallArguments } from './arguments.js';
import { runHelm } from './helm-program.js';
import {
  amend,
  type Content,
  currentRevisions,
  exists,
  type Hook,
  isMarked,
  MARK,
  purge,
  type Revision,
  readContent,
  readHistory,
  recordKeys,
} from './history.js';
import {
  belongsTo,
  findObstacle,
  findPresent,
  hasKeepPolicy,
  isKept,
  isTakenOver,
  type Obstacle,
  type Present,
  sweep,
  trackPods,
} from './leaving.js';
import { membersOf, trimManifest } from './manifest.js';
import { type ReleaseSpec, releaseName } from './schema.js';
import { secretValues } from './secrets.js';
import { beginWork, callFor, save, unlock, type Work } from './work.js';

/** Helm runs the hooks and asks for the deletions. Coppice confirms them, and only then drops Helm's record. */
export async function uninstall(step: CompositeStep<ReleaseSpec>): Promise<Deleted> {
  const work = await beginWork(step, 'delete');
  const history = await readHistory(work);
  // The handle is saved before Helm first runs, so without one this item has installed nothing.
  const isOurs = isMarked(history) && !work.handle.borrowed && step.handle !== undefined;
  const latest = history.at(-1);
  if (latest && exists(history)) {
    if (!isOurs) return { abandoned: `${releaseName(work.spec)} was installed by something else` };
    const obstacle = await startUninstall(work, history, latest);
    if (obstacle) return obstacle;
  }

  const remains = await sweep(work, work.covers, recordKeys(work, history));
  if (remains) return remains;
  if (isOurs && !(await purge(work, history)) && (await readHistory(work)).length > 0) {
    return { pending: `Helm's record of ${releaseName(work.spec)} is still there` };
  }
  await confirmCluster(work.connection, work.spec.cluster, step.signal);
  return 'gone';
}

async function startUninstall(work: Work, history: Revision[], latest: Revision): Promise<Obstacle | undefined> {
  await unlock(work, latest);
  const contents = await Promise.all(currentRevisions(history).map((revision) => readContent(work, revision)));
  const content = contents.at(-1) as Content;
  const members = await membersOf(work, ...contents.map(({ manifest }) => manifest));
  const named = contents.length === 1 ? members : await membersOf(work, content.manifest);

  const isLeaving = (object: Present): boolean => {
    const declared = members.get(object.key)?.object.metadata;
    if (isKept(work, object) || (declared && hasKeepPolicy(declared))) return false;
    // A failed revision may name objects that it never came to create.
    return belongsTo(work, object) || (named.has(object.key) && latest.status !== 'failed');
  };
  const present = await findPresent(work, [...work.covers, ...members.keys()]);
  const yielded = await leftToOtherOrphans(work, present);
  const leaving = present.filter((object) => isLeaving(object) && !yielded.has(object.key));
  const hooks = await membersOf(work, ...(content.hooks ?? []).map(({ manifest }) => manifest));
  const due = [...yielded.values()].filter((claim) => claim.due).map(({ key }) => key);
  const obstacle = await findObstacle(work, leaving, [...recordKeys(work, history), ...hooks.keys(), ...due]);
  if (obstacle) return obstacle;

  const spared = new Set(present.map(({ key }) => key));
  for (const { key } of leaving) spared.delete(key);
  work.covers = [...new Set([...work.covers, ...members.keys()])].filter((key) => !spared.has(key));
  await trackPods(work, leaving);
  await save(work);

  const manifest = await trimManifest(work, content.manifest, spared);
  const hooksLeft = withoutFinishedHooks(latest, content.hooks);
  if (manifest !== undefined || hooksLeft) {
    const amended = { ...content, manifest: manifest ?? content.manifest, hooks: hooksLeft ?? content.hooks };
    await amend(work, latest, { content: amended, labels: MARK });
  }
  const args = uninstallArguments(callFor(work, work.step.deadline));
  await runHelm(work.step, { args, secrets: secretValues(work.spec.values) });
  return undefined;
}

/** By key, the claims of this run's other orphans that are one of these objects, or have taken one over. */
async function leftToOtherOrphans(work: Work, present: Present[]): Promise<Map<string, Claim>> {
  const objects = new Map(present.map((object) => [object.key, object]));
  const deciding = (await work.step.claims([...objects.keys()])).filter(({ key, uid, due, abandoning }) => {
    const object = objects.get(key);
    return object && (due || abandoning) && (uid === object.live.metadata.uid || isTakenOver(work, object));
  });
  return new Map(deciding.map((claim) => [claim.key, claim]));
}

/** An uninstall that broke off after its pre-delete hooks may have deleted what they need, so they do not run again. */
function withoutFinishedHooks({ status }: Revision, hooks: Hook[] = []): Hook[] | undefined {
  const preDelete = hooks.filter(({ events }) => events?.includes('pre-delete'));
  const finished = preDelete.length > 0 && preDelete.every((hook) => hook.last_run?.phase === 'Succeeded');
  if (status !== 'uninstalling' || !finished) return undefined;
  return hooks.map((hook) => ({ ...hook, events: hook.events?.filter((event) => event !== 'pre-delete') }));
}
