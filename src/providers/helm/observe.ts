import { diffObjects, objectName } from '../../kube/index.js';
import { importsUsedIn } from '../../model/input/index.js';
import type { Observation, Subject } from '../contract/index.js';
import { planningAttempt } from './helm-program.js';
import { currentRevisions, exists, isMarked, isOwnAttempt, readContent, readHistory } from './history.js';
import { isTerminating } from './leaving.js';
import { membersOf } from './manifest.js';
import type { ReleaseHandle, ReleaseSpec } from './schema.js';
import { mask, secretValues } from './secrets.js';
import { survey } from './survey.js';
import { isClientSide, runUpgrade } from './upgrade.js';
import { reach } from './work.js';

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
  if (handle === undefined) return { state: 'present', borrowed: spec.autoInstalled };

  const { revision, borrowed } = handle as ReleaseHandle;
  if (latest.status !== 'deployed' || latest.number !== revision) return { state: 'present' };
  if (borrowed && !isMarked(history)) return { state: 'current' };
  if (!isOwnAttempt(latest)) return { state: 'present' };
  const { missing, present } = await survey(site, latest);
  return { state: missing.length === 0 && !present.some(isTerminating) ? 'current' : 'present' };
}

/** Compares the release's manifest with what Helm would render now. */
export async function diff({ name, spec }: Subject<ReleaseSpec>): Promise<string | undefined> {
  if (importsUsedIn(spec.values).length > 0) {
    return `${name}: no diff, since its imports are known only when it is applied\n`;
  }
  const attempt = planningAttempt();
  const site = await reach(spec, attempt.signal);
  const history = await readHistory(site);
  const [deployed] = exists(history) ? currentRevisions(history) : [];
  const content = deployed && (await readContent(site, deployed));
  const choices = { dryRun: true, takeOwnership: true, clientSide: isClientSide(content) };
  // Its kinds may come with the same run.
  const rendered = await runUpgrade(site, attempt, choices).catch((error: Error) => error);
  if (rendered instanceof Error) return `${name}: no diff, since ${rendered.message}\n`;
  const [before, after] = await Promise.all([membersOf(site, content?.manifest), membersOf(site, rendered.manifest)]);
  const diffs = await Promise.all(
    [...new Map([...before, ...after])].map(([key, { ref }]) =>
      diffObjects(objectName(ref), before.get(key)?.object, after.get(key)?.object),
    ),
  );
  // A secret value may stand in any object, and so may the one that it replaces.
  return mask(diffs.filter(Boolean).join(''), secretValues([spec.values, content?.config ?? {}])) || undefined;
}
