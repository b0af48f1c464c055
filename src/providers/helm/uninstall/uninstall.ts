import pLimit from 'p-limit';
import { confirmCluster, ignoring, isNamespace, removeFinalizer, runHooks } from '../../../kube/index.js';
import { at } from '../../../model/core/index.js';
import type { CompositeStep, Deleted } from '../../contract/index.js';
import { lowerShields } from '../install/shield.js';
import { inGroups } from '../release/deletion-groups.js';
import { type Content, exists, isMarked, purge, readHistory } from '../release/history.js';
import { objectsOf } from '../release/manifest.js';
import { type Placed, wavesWithin } from '../release/object-order.js';
import { AT_ONCE, belongsTo, describeRemaining, findPresent, isTerminating, type Present } from '../release/present.js';
import { beginWork, refuseIfBusy, save, type Work } from '../release/work.js';
import { type ReleaseSpec, releaseName } from '../schema.js';
import { findCascade, findLiveUser, type Obstacle, planRemoval, type Removal } from './leaving.js';
import { remainingPods, trackPods } from './pods.js';

/**
 * Runs the pre-delete hooks, deletes the objects wave by wave, runs the post-delete hooks, and deletes Helm's record
 * last. `helm uninstall` is not used, because it deletes an operator together with its resources. Each call goes on from
 * where the last one had to wait.
 */
export async function uninstall(step: CompositeStep<ReleaseSpec>): Promise<Deleted> {
  const work = await beginWork(step);
  const all = await readHistory(work);
  // The handle is saved before Helm first runs, so without one this item has installed nothing.
  const isOurs = isMarked(all) && !work.handle.borrowed && step.handle !== undefined;
  if (exists(all) && !isOurs) return { abandoned: `${releaseName(work.spec)} was installed by something else` };
  const history = isOurs ? all : [];
  refuseIfBusy(work, history.at(-1));
  await lowerShields(work);

  const removal = await planRemoval(work, history);
  if (removal.held) return { held: removal.held };
  const { waves, last } = inOrder(work, removal);
  const obstacle =
    (await begin(work, removal)) ??
    (await runPhase(work, 'preDelete', removal.content)) ??
    (await deleteWaves(work, waves, removal)) ??
    (await runPhase(work, 'postDelete', removal.content)) ??
    (await deleteWaves(work, [last], removal));
  if (obstacle) return obstacle;

  if (!(await purge(work, history)) && (await readHistory(work)).length > 0) {
    return { pending: `Helm's record of ${releaseName(work.spec)} is still there` };
  }
  await confirmCluster(work.connection, work.spec.cluster, step.signal);
  return 'gone';
}

/** Nothing is deleted, and no hook runs, unless the whole release can go. */
async function begin(work: Work, { leaving, going }: Removal): Promise<Obstacle | undefined> {
  if (work.handle.uninstall) return undefined;
  const { runId, isRollback, beforeApplies, installation, wait } = work.step;
  const scope = `${runId} ${isRollback} ${beforeApplies}`;
  const search = { scope, templatesOnly: !wait, beforeAppliesOf: beforeApplies ? installation : undefined };
  const held = await findLiveUser(work, { leaving, going }, search);
  const obstacle = held ? { held } : await findCascade(work, leaving, going);
  if (obstacle) return obstacle;
  const unlabelled = leaving.filter((each) => !belongsTo(work, each)).map(({ live }) => live.metadata.uid);
  work.handle.uninstall = { unlabelled };
  work.covers = [...new Set([...work.covers, ...leaving.map(({ key }) => key)])];
  await save(work);
  return undefined;
}

/** `last` has the Namespaces of Helm's record and of the hooks, which must outlive the post-delete hooks. */
function inOrder({ spec }: Work, { leaving, members, hooks }: Removal): { waves: Present[][]; last: Present[] } {
  const needed = new Set([spec.namespace, ...[...hooks.values()].map(({ ref }) => ref.namespace)]);
  const isLast = ({ ref }: Present): boolean => isNamespace(ref) && needed.has(ref.name);
  // Objects that stay or are gone keep their place in the graph, since the order of others may lead through them.
  const unlisted = leaving.filter(({ key }) => !members.has(key));
  const objects = unlisted.map(({ live, ...rest }): Placed => ({ ...rest, object: live, context: spec.context }));
  const waveOf = wavesWithin([...members.values(), ...objects]);
  const wavesOf = (group: Present[]): Present[][] => {
    const waves: Present[][] = [];
    for (const object of group.filter((each) => !isLast(each))) {
      const wave = waveOf.get(object.key) ?? 0;
      while (waves.length <= wave) waves.push([]);
      at(waves, wave).push(object);
    }
    return waves;
  };
  return { waves: inGroups(spec.deletionGroups, leaving).flatMap(wavesOf), last: leaving.filter(isLast) };
}

const PHASES = { preDelete: 'pre-delete', postDelete: 'post-delete' } as const;

async function runPhase(
  work: Work,
  name: keyof typeof PHASES,
  content: Content | undefined,
): Promise<Obstacle | undefined> {
  const { connection, spec, step, handle } = work;
  const progress = handle.uninstall?.[name];
  const hooks = content?.hooks?.filter(({ events }) => events?.includes(PHASES[name])) ?? [];
  // A `helm uninstall` that has come this far has run the hooks already.
  const { status } = content?.info ?? {};
  const hasRun =
    status === 'uninstalled' ||
    (status === 'uninstalling' && hooks.every((hook) => hook.last_run?.phase === 'Succeeded'));
  if (hooks.length === 0 || progress === 'done' || hasRun || spec.noHooks) return undefined;

  const record = async (state: NonNullable<typeof progress> | 'done'): Promise<void> => {
    handle.uninstall = { unlabelled: [], ...handle.uninstall, [name]: state };
    await save(work);
  };
  const objects = hooks.flatMap(({ manifest }) => objectsOf(manifest));
  const run = {
    connection,
    phase: PHASES[name],
    objects,
    dialect: 'helm',
    namespace: spec.namespace,
    signal: step.signal,
  } as const;
  const pending = await runHooks({ ...run, progress, save: record });
  if (pending) return { pending };
  await record('done');
  return undefined;
}

/** Returns undefined once all of these objects and their Pods are confirmed absent. */
async function deleteWaves(work: Work, waves: Present[][], { going }: Removal): Promise<Obstacle | undefined> {
  for (const wave of waves.filter(({ length }) => length > 0)) {
    // A wave first waits for the Pods of earlier waves, which may still use its objects. If one of its own objects is
    // tracked as an owner of Pods, the wave has begun already and that wait is over.
    const tracked = new Set(work.handle.podOwners?.uids);
    const hasBegun = wave.some(({ live }) => tracked.has(live.metadata.uid));
    const obstacle =
      (hasBegun ? undefined : await awaitGone(work, await remainingPods(work))) ??
      (await deleteWave(work, wave, going));
    if (obstacle) return obstacle;
  }
  return awaitGone(work, await remainingPods(work));
}

async function deleteWave(work: Work, wave: Present[], going: Set<string>): Promise<Obstacle | undefined> {
  const { connection, signal } = work;
  const whole = wave.filter((object) => !isTerminating(object));
  const obstacle = await findCascade(work, whole, going);
  if (obstacle) return obstacle;
  if (await trackPods(work, wave)) await save(work);
  const gone = new Set<string>();
  await pLimit(AT_ONCE).map(whole, async ({ key, resource, ref, live }) => {
    const options = { preconditions: { uid: live.metadata.uid }, propagationPolicy: 'Background' } as const;
    if (await connection.delete(resource, ref, options, signal).catch(ignoring(404, 409))) gone.add(key);
  });
  const uids = new Set(wave.map(({ live }) => live.metadata.uid));
  const unconfirmed = await findPresent(
    work,
    wave.flatMap(({ key }) => (gone.has(key) ? [] : key)),
  );
  return awaitGone(
    work,
    unconfirmed.filter(({ live }) => uids.has(live.metadata.uid)),
  );
}

async function awaitGone({ connection, step }: Work, remaining: Omit<Present, 'key'>[]): Promise<Obstacle | undefined> {
  const { finalizer, signal } = step;
  if (finalizer)
    for (const { resource, live } of remaining) await removeFinalizer(connection, resource, live, finalizer, signal);
  return remaining.length > 0 ? { pending: describeRemaining(remaining) } : undefined;
}
