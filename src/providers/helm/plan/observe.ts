import { diffObjects, objectName } from '../../../kube/index.js';
import { type ContentChange, importsUsedIn } from '../../../model/input/index.js';
import { mask } from '../../../support/index.js';
import type { Observation, Subject } from '../../contract/index.js';
import { halfAdopted } from '../install/other-writers.js';
import { renderForPlan } from '../program/render.js';
import { planningAttempt } from '../program/run.js';
import { areCrdsSettled } from '../release/crds.js';
import { findDrift } from '../release/drift.js';
import {
  currentRevisions,
  exists,
  isAsDeclared,
  isMarked,
  isOwnAttempt,
  readContent,
  readHistory,
} from '../release/history.js';
import { inspect } from '../release/inspect.js';
import { plannedMembers } from '../release/manifest.js';
import { HELM_MANAGER, isTerminating, type Present } from '../release/present.js';
import { reach } from '../release/work.js';
import type { ReleaseHandle, ReleaseSpec } from '../schema.js';
import { secretValues } from '../secrets.js';

const LOOK_TIMEOUT_MS = 60_000;

export function observe(things: Subject<ReleaseSpec>[]): Promise<Observation[]> {
  const signal = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  return Promise.all(things.map((thing) => look(thing, signal).catch((): Observation => ({ state: 'unknown' }))));
}

async function look({ spec, handle }: Subject<ReleaseSpec>, signal: AbortSignal): Promise<Observation> {
  const site = await reach(spec, signal);
  const history = await readHistory(site);
  const latest = history.at(-1);
  if (!latest || !exists(history)) return { state: 'absent' };
  const { revision, borrowed, takenOver } = (handle ?? {}) as ReleaseHandle;
  // Without a revision, no apply has come as far as a release.
  if (revision === undefined) {
    return { state: 'present', borrowed: spec.autoInstalled, ...(!isMarked(history) && { isForeign: true }) };
  }
  if (borrowed && !isMarked(history))
    return { state: latest.status === 'deployed' && latest.number === revision ? 'current' : 'present' };
  // Someone has upgraded the release or rolled it back by hand.
  if (latest.number > revision && !isOwnAttempt(latest)) return { state: 'drifted' };
  if (latest.status !== 'deployed' || latest.number !== revision || !isOwnAttempt(latest)) return { state: 'present' };

  const found = await inspect(site, latest);
  const repairs = (objects: Pick<Present, 'key' | 'ref'>[], detail: string): ContentChange[] =>
    objects.map(({ key, ref }) => ({ key, object: objectName(ref), change: 'repair', detail }));
  const changes = [
    ...repairs([...found.missing, ...found.present.filter(isTerminating)], 'deleted in the cluster'),
    ...repairs(await findDrift(site, found), 'changed in the cluster'),
    ...repairs(takenOver ? [] : halfAdopted(site, found), 'still has the fields of its former deploy tool'),
  ];
  if (changes.length > 0) return { state: 'drifted', changes };
  return { state: (await areCrdsSettled(site, handle as ReleaseHandle)) ? 'current' : 'present' };
}

/** Compares the release's manifest with what Helm would render now, and drifted objects with the manifest. */
export async function diff({ name, spec }: Subject<ReleaseSpec>): Promise<string | undefined> {
  if (importsUsedIn(spec.values).length > 0) {
    return `${name}: no diff, since its imports are known only when it is applied\n`;
  }
  const attempt = planningAttempt();
  const site = await reach(spec, attempt.signal);
  const history = await readHistory(site);
  const [deployed] = exists(history) ? currentRevisions(history) : [];
  const content = deployed && (await readContent(site, deployed));
  const rendered = await renderForPlan(site, attempt, content).catch((error: Error) => error);
  if (rendered instanceof Error) return `${name}: no diff, since ${rendered.message}\n`;
  const isUnchanged = deployed && isAsDeclared(deployed, spec);
  const [before, after] = [
    await plannedMembers(site, content?.manifest, []),
    await plannedMembers(site, isUnchanged ? content?.manifest : rendered, []),
  ];
  const drift = deployed?.status === 'deployed' ? await findDrift(site, await inspect(site, deployed)) : [];
  const diffs = await Promise.all([
    ...[...new Map([...before, ...after])].map(([key, { ref }]) =>
      diffObjects(objectName(ref), before.get(key)?.object, after.get(key)?.object),
    ),
    ...drift.map(async ({ ref, live, member, wanted }) => {
      const repaired = await site.connection.apply(member.resource, wanted, { manager: HELM_MANAGER, dryRun: true });
      return diffObjects(`${objectName(ref)} (drift)`, live, repaired);
    }),
  ]);
  // A secret value may stand in any object, and so may the one that it replaces.
  return mask(diffs.filter(Boolean).join(''), secretValues([spec.values, content?.config ?? {}])) || undefined;
}
