// Finds out, while planning, what state a declared release is in and what its apply would apply.

import type { InputObject } from '../../../kube/index.js';
import { baseKeyOf, isPermanent, type ThingRecord } from '../../../model/core/index.js';
import { type ContentChange, OutOfScope } from '../../../model/input/index.js';
import { mask, maskSecrets } from '../../../support/index.js';
import type { Head, Observation, OpenContext } from '../../contract/index.js';
import { looksAtCluster } from '../input/chart-files.js';
import { planningAttempt } from '../program/run.js';
import { currentRevisions, encode, exists, type HelmRevision, readContent } from '../record/history.js';
import { isOnlyUsed, isOwnAttempt, whyUnclaimed } from '../record/marks.js';
import { attemptOf, type Rendering, renderingFor, shapeOf } from '../record/rendering.js';
import { type Site, siteOf } from '../record/site.js';
import { handleOf, type ReleaseHandle, type ReleaseSpec } from '../schema.js';
import { secretValues } from '../secrets.js';
import { areCrdsSettled, crdHandleOf, crdsOf, planCrds } from './crds.js';
import { requireChartInScope } from './stand-ins.js';
import { versionChanges } from './versions.js';

/** Errors that no earlier step of the run can mend. Any other may come from a `lookup` of what does not exist yet. */
const CERTAIN =
  /parse error at|values don't meet the specifications|missing in charts\/ directory|chart requires kubeVersion/;

/** What a base's facts have in place of a rendering if the release is only used. */
export const ONLY_USED = 'only used';

export interface Look {
  head: Head<ReleaseSpec>;
  observation: Observation;
  /** What the base compares its rendering with: the uid of a revision, or a shape. Undefined if the members are unknown. */
  planned?: string;
  /** Undefined if the members are unknown, or are none of this installation's. */
  known?: {
    site: Site<ReleaseSpec>;
    rendering: Rendering;
    /** Empty if the apply has nothing to do about them. */
    crds: InputObject[];
    folder: ReleaseHandle['crds'];
    changes: ContentChange[];
    secrets: string[];
    isTentative: boolean;
  };
  note?: string;
  problem?: string;
  isOutOfScope?: true;
}

export async function lookAt(
  head: Head<ReleaseSpec>,
  history: HelmRevision[] | Error,
  context: OpenContext,
): Promise<Look> {
  const { name, resolved, key } = head;
  const hidden = secretValues({ secret: [...head.filledIn, ...head.secrets] });
  const unknown = (observation: Observation, why: string): Look => ({
    head,
    observation,
    note: `${name}: its objects are known only once ${mask(why, hidden)}`,
  });
  if (history instanceof Error)
    return unknown(
      { state: 'unknown', reason: mask(history.message, hidden) },
      `it is applied, since ${history.message}`,
    );
  const attempt = planningAttempt();
  const site = await siteOf(resolved ?? head.spec, attempt.signal);
  const record = context.recorded.get(key);
  const base = context.recorded.get(baseKeyOf(key)) ?? record;
  const observation = await observe(site, history, record, base, context.store);
  if (isOnlyUsed(site.spec, history, base)) return { head, observation, planned: ONLY_USED };
  if (!resolved && head.isLeft) return { head, observation };
  try {
    if (!resolved) {
      await requireChartInScope(site, attempt);
      return unknown(observation, 'its imports are.');
    }
    const rendering = await renderingFor(site, history, attempt, { isRollback: context.isRollback });
    const { content, revision } = rendering;
    const isSettled = attemptOf(resolved, history) !== undefined && (await areCrdsSettled(site, handleOf(base)));
    const crds = isSettled ? [] : await crdsOf(site, attempt);
    if (!revision) await encode(content);
    const earlier = await Promise.all(currentRevisions(history).map((each) => readContent(site, each)));
    const secrets = [...hidden, ...secretValues([content, ...earlier].map(({ config = {} }) => config))];
    const planned = revision?.metadata.uid ?? (await shapeOf(site, history, content));
    const known = {
      site,
      rendering,
      crds,
      folder: isSettled ? handleOf(base).crds : crdHandleOf(resolved, crds),
      changes: [
        ...versionChanges(earlier[0], content).map((each) => ({
          ...each,
          detail: maskSecrets(`${each.detail}`, secrets),
        })),
        ...(await crdChanges(site, crds, context)),
      ],
      secrets,
      isTentative: !revision && (await looksAtCluster(resolved)),
    };
    const isBehind = observation.state === 'current' && !isSettled;
    return {
      head,
      observation: isBehind ? { state: attemptOf(resolved, history) ? 'present' : 'changed' } : observation,
      planned,
      known,
    };
  } catch (error) {
    const { message } = error as Error;
    if (error instanceof OutOfScope) return { head, observation, problem: mask(message, hidden), isOutOfScope: true };
    const isCertain = CERTAIN.test(message) || (isPermanent(error) && !(await looksAtCluster(site.spec)));
    if (!isCertain || head.filledIn.length > 0) return unknown(observation, `it is applied, since ${message}`);
    return { head, observation, problem: message };
  }
}

async function observe(
  site: Site<ReleaseSpec>,
  history: HelmRevision[],
  record: ThingRecord | undefined,
  base: ThingRecord | undefined,
  store: string,
): Promise<Observation> {
  const latest = history.at(-1);
  if (!latest || !exists(history)) return { state: 'absent' };
  const { revision } = handleOf(record);
  const lost = await whyUnclaimed(site, history, store, handleOf(base));
  // Without a revision, no apply has come as far as a release.
  if (revision === undefined)
    return { state: 'present', borrowed: site.spec.autoInstalled, ...(lost && { isForeign: true }) };
  const isAsLeft = latest.status === 'deployed' && latest.number === revision;
  if (handleOf(base).borrowed && lost) return { state: isAsLeft ? 'current' : 'present' };
  if (lost && !site.spec.autoInstalled) return { state: 'drifted', lost };
  // Someone has upgraded the release or rolled it back by hand.
  if (latest.number > revision && !isOwnAttempt(latest)) return { state: 'drifted' };
  return { state: isAsLeft && isOwnAttempt(latest) ? 'current' : 'present' };
}

async function crdChanges(
  site: Site<ReleaseSpec>,
  crds: InputObject[],
  context: OpenContext,
): Promise<ContentChange[]> {
  if (crds.length === 0) return [];
  const keys = crds.map(({ key }) => key);
  const own = keys.flatMap((key) => {
    const record = context.recorded.get(key);
    return record ? { key, item: record.name, installation: context.installation } : [];
  });
  const planned = await planCrds(site, crds, [...own, ...((await context.foreignClaims?.(keys)) ?? [])]);
  return planned.map(({ crd: _, ...change }) => change);
}
