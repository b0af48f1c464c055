// The labels by which Coppice knows the revisions that it has written.

import type { Target } from '../../../kube/index.js';
import type { Json } from '../../../model/core/index.js';
import { digestOf, handleOf, type ReleaseHandle, type ReleaseRef, type ReleaseSpec, releaseName } from '../schema.js';
import { amend, exists, type HelmRevision, isPending, readContent, readHelmHistory, setStatus } from './history.js';
import { type Site, siteOf } from './site.js';

/** `<digest of the spec>.<revision>`. Helm copies labels to later revisions, where the number then no longer fits. */
const APPLIED = 'coppice.dev/applied';
const AUTO_INSTALLED = 'coppice.dev/auto-installed';
/** Which hooks the revision runs. Its status says so too, but only until it fails. */
const ACTION = 'coppice.dev/action';

/** The revision was uninstalled while its data stays, so an install of the same spec takes its generated values. */
const RETIRED = 'coppice.dev/retired';
/** `<id of the store>.<revision>`, on each revision that a store has written or adopted. */
const STORE = 'coppice.dev/store';
const FLUX_LABEL = 'helm.toolkit.fluxcd.io/name:';

export type Action = 'install' | 'upgrade' | 'rollback';

export const labelsFor = (
  spec: ReleaseSpec,
  store: string,
  revision: number,
  action?: Action,
): Record<string, string> => ({
  ...storeLabel(store, revision),
  [APPLIED]: `${digestOf(spec)}.${revision}`,
  [AUTO_INSTALLED]: String(spec.autoInstalled === true),
  ...(action && { [ACTION]: action }),
});

const storeLabel = (store: string, revision: number): Record<string, string> => ({ [STORE]: `${store}.${revision}` });

/** The labels that mark a release as this store's without saying that any revision is as declared. */
export const markFor = (store: string, { number }: HelmRevision): Record<string, string> => ({
  [APPLIED]: 'unknown',
  ...storeLabel(store, number),
});

const storeOf = ({ metadata, number }: HelmRevision): string | undefined => {
  const [store, revision] = metadata.labels?.[STORE]?.split('.') ?? [];
  return Number(revision) === number ? store : undefined;
};

const appliedLabel = ({ metadata }: HelmRevision): string | undefined => metadata.labels?.[APPLIED];

export const actionOf = ({ metadata }: HelmRevision): Action | undefined =>
  metadata.labels?.[ACTION] as Action | undefined;

/** Says whose the release is, unless this store installed or adopted it last. A deletion also needs a claim in the inventory. */
async function whyNotOurs(site: Site, history: HelmRevision[], store: string): Promise<string | undefined> {
  const [marked, latest, signed] = [history.findLast(appliedLabel), history.at(-1), history.findLast(storeOf)];
  const stranger = 'something else has installed it';
  if (!marked || !latest) return stranger;
  if (signed && storeOf(signed) !== store) return 'another Coppice store has taken it over';
  if (latest === signed || isOwnAttempt(latest)) return undefined;
  const [ours, theirs] = await Promise.all([readContent(site, marked), readContent(site, latest)]);
  // A rollback takes the labels of its target, and an install after `uninstall --keep-history` has none. Only the
  // install is another release, with a date of its own.
  if (Date.parse(ours.info.first_deployed ?? '') !== Date.parse(theirs.info.first_deployed ?? '')) return stranger;
  const isFluxs = theirs.manifest?.includes(FLUX_LABEL) && !theirs.info.description?.startsWith('Rollback to');
  return isFluxs ? 'Flux has taken it over' : undefined;
}

/** An import writes no label, so the date of the first install tells the release from a later one of its name. */
async function isImported(site: Site, history: HelmRevision[], { imported }: ReleaseHandle): Promise<boolean> {
  const latest = history.at(-1);
  if (imported === undefined || !latest) return false;
  return Date.parse((await readContent(site, latest)).info.first_deployed ?? '') === Date.parse(imported);
}

export const whyUnclaimed = async (
  site: Site,
  history: HelmRevision[],
  store: string,
  handle: ReleaseHandle,
): Promise<string | undefined> =>
  (await isImported(site, history, handle)) ? undefined : whyNotOurs(site, history, store);

export const isOwnAttempt = (revision: HelmRevision): boolean =>
  appliedLabel(revision)?.endsWith(`.${revision.number}`) ?? false;

export const wasAutoInstalled = (revision: HelmRevision): boolean =>
  isOwnAttempt(revision) && revision.metadata.labels?.[AUTO_INSTALLED] === 'true';

/** Whether Coppice wrote the revision for this chart and these values. */
export const isAttemptOf = (revision: HelmRevision, digest: string): boolean =>
  appliedLabel(revision) === `${digest}.${revision.number}`;

/** Whether the release is only used: a chart auto-installs it, and something else had installed it already. */
export function isOnlyUsed(
  spec: ReleaseSpec,
  history: HelmRevision[],
  recorded: { handle?: Json } | undefined,
): boolean {
  const isOurs = recorded?.handle !== undefined && !handleOf(recorded).borrowed;
  return spec.autoInstalled === true && exists(history) && !isOurs && !wasAutoInstalled(history.at(-1) as HelmRevision);
}

/** Throws if someone else's `helm` command is working on the release, or has died in the middle of it. */
export function refuseIfBusy({ spec }: Site, latest: HelmRevision | undefined): void {
  if (!latest || !isPending(latest) || isOwnAttempt(latest)) return;
  throw new Error(
    `revision ${latest.number} of ${releaseName(spec)} is ${latest.status}, and Coppice did not start it. ` +
      'Wait for that helm command or, if it has died, run helm rollback',
  );
}

export const isRetired = ({ metadata }: HelmRevision): boolean => metadata.labels?.[RETIRED] === 'true';

/** Leaves the record as `helm uninstall --keep-history` does. */
export async function markRetired(site: Site, latest: HelmRevision): Promise<void> {
  const content = await readContent(site, latest);
  const info = {
    ...content.info,
    status: 'uninstalled',
    description: 'Uninstallation complete; its data is retired',
    deleted: new Date().toISOString(),
  };
  await amend(site, latest, { content: { ...content, info }, labels: { [RETIRED]: 'true' } });
}

const FAILING_MS = 10_000;

/** Marks Coppice's pending revision as failed, since Helm refuses to touch a pending release. A retry goes on with it. */
export async function markFailed(release: Target & ReleaseRef): Promise<void> {
  const site = await siteOf(release, AbortSignal.timeout(FAILING_MS));
  const latest = (await readHelmHistory(site)).at(-1);
  if (!latest || !isPending(latest) || !isOwnAttempt(latest)) return;
  await setStatus(
    site,
    latest,
    'failed',
    `The ${actionOf(latest) ?? 'apply'} did not finish; "coppice history" says why`,
  );
}

/** Runs a part of a release's apply. If that fails, so does the revision. */
export function orFail<T>(
  release: Target & ReleaseRef,
  { signal }: { signal: AbortSignal },
  work: Promise<T>,
): Promise<T> {
  return work.catch(async (error: unknown) => {
    if (!signal.aborted) await markFailed(release).catch(() => {});
    throw error;
  });
}

export const changedMeanwhile = (release: ReleaseRef): string =>
  `something else changed ${releaseName(release)} while it was being applied`;
