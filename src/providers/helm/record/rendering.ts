// Chooses what a release's next apply applies. The plan and the step both ask here.

import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { releaseKey, skeletonOf } from '../../../kube/index.js';
import { hashOf } from '../../../support/index.js';
import type { Attempt } from '../../../support/processes/index.js';
import { looksAtCluster } from '../input/chart-files.js';
import { requireObjectsInScope } from '../members/declare.js';
import { renderRelease } from '../program/render.js';
import { digestOf, type ReleaseSpec } from '../schema.js';
import {
  addRevision,
  amend,
  type Content,
  currentRevisions,
  exists,
  type HelmRevision,
  isPending,
  purge,
  readContent,
  setStatus,
  surplus,
  wasDeployed,
} from './history.js';
import { byId, hookObjects, ordinaryObjects } from './manifest.js';
import { type Action, actionOf, isAttemptOf, isRetired, labelsFor } from './marks.js';
import type { Site } from './site.js';

export interface Rendering {
  content: Content;
  action: Action;
  /** The revision that has this content already. Without one, it is yet to be written. */
  revision?: HelmRevision;
}

/** What has been rendered and not yet written, so that a run uses the rendering of its plan. */
const unwritten = new LRUCache<string, Content>({ maxSize: 64 * 1024 * 1024, ttl: 600_000, ttlAutopurge: true });

/** How long the rendering of a chart that looks at the cluster stands. Helm itself takes as long to apply one. */
const VIEW_MS = 10_000;

/** `seesAsPlanned`: the run has changed nothing yet, so a chart would find the cluster as it did for the plan. */
type Occasion = { isRollback: boolean; seesAsPlanned?: boolean };

const keyOf = (spec: ReleaseSpec, version: number, isInstall: boolean): string =>
  `${releaseKey(spec)} ${digestOf(spec)} ${version} ${isInstall}`;

/** The newest revision, if it is an apply of this spec that has finished or can be finished. */
export function attemptOf(spec: ReleaseSpec, history: HelmRevision[]): HelmRevision | undefined {
  const latest = history.at(-1);
  if (!latest || !isAttemptOf(latest, digestOf(spec))) return undefined;
  return latest.status === 'deployed' || ((isPending(latest) || latest.status === 'failed') && actionOf(latest))
    ? latest
    : undefined;
}

export async function renderingFor(...request: Parameters<typeof choose>): Promise<Rendering> {
  const [site] = request;
  const rendering = await choose(...request);
  await requireObjectsInScope(site, () => [...ordinaryObjects(rendering.content), ...hookObjects(rendering.content)]);
  return rendering;
}

/** A retry, a repair, a rollback and a return from retirement take Helm's record, so that generated values stay. */
async function choose(
  site: Site<ReleaseSpec>,
  history: HelmRevision[],
  attempt: Attempt,
  { isRollback, seesAsPlanned = false }: Occasion,
): Promise<Rendering> {
  const { spec } = site;
  const begun = attemptOf(spec, history);
  if (begun) return { content: await readContent(site, begun), action: actionOf(begun) ?? 'upgrade', revision: begun };
  const latest = history.at(-1);
  const version = (latest?.number ?? 0) + 1;
  const deployed = currentRevisions(history).find(wasDeployed);
  const action = deployed ? (isRollback ? 'rollback' : 'upgrade') : 'install';
  const digest = digestOf(spec);
  const isReturn = !deployed && history.some(isRetired);
  const source =
    (action === 'rollback' || isReturn) &&
    history.findLast((each) => (wasDeployed(each) || isRetired(each)) && isAttemptOf(each, digest));
  const rendered = source
    ? await readContent(site, source)
    : await render(site, attempt, version, !deployed, seesAsPlanned);
  const current = deployed && (await readContent(site, deployed));
  if (current && latest?.status === 'deployed' && isSame(rendered, current))
    return { content: current, action, revision: latest };
  const now = new Date().toISOString();
  const description = source ? `Rollback to ${source.number}` : `Preparing ${action}`;
  const info = {
    ...rendered.info,
    status: `pending-${action}`,
    description,
    first_deployed: current?.info.first_deployed ?? now,
    last_deployed: now,
  };
  const hooks = rendered.hooks?.map((hook) => ({ ...hook, last_run: { phase: '' } }));
  return { content: { ...rendered, version, info, hooks }, action };
}

async function render(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  version: number,
  isInstall: boolean,
  seesAsPlanned: boolean,
): Promise<Content> {
  const key = keyOf(site.spec, version, isInstall);
  const looks = await looksAtCluster(site.spec);
  const known = looks && !seesAsPlanned ? undefined : unwritten.get(key);
  if (known) return known;
  const content = await renderRelease(site, attempt, isInstall ? undefined : version - 1);
  const size = (content.manifest?.length ?? 0) + JSON.stringify(content.chart).length;
  unwritten.set(key, content, { size, ...(looks && { ttl: VIEW_MS }) });
  return content;
}

/** Writes the rendering as a pending revision, or takes up the revision that has it. */
export async function record(
  site: Site<ReleaseSpec>,
  history: HelmRevision[],
  { content, action, revision }: Rendering,
  store: string,
): Promise<HelmRevision> {
  const { spec } = site;
  if (revision) {
    if (revision.status === 'failed') await setStatus(site, revision, `pending-${action}`);
    if (!isAttemptOf(revision, digestOf(spec)))
      await amend(site, revision, { labels: labelsFor(spec, store, revision.number) });
    return revision;
  }
  const latest = history.at(-1);
  // No two attempts overlap, so a pending revision of Coppice's own is that of an attempt that has ended.
  if (latest && isPending(latest)) await setStatus(site, latest, 'failed', `Interrupted while ${latest.status}`);
  const { modifiedAt: _, ...inherited } = (exists(history) && latest?.metadata.labels) || {};
  const written = await addRevision(site, content, {
    ...inherited,
    ...labelsFor(spec, store, content.version, action),
  });
  // A later install of the same name must not get the same passwords.
  unwritten.delete(keyOf(spec, content.version, action === 'install'));
  await purge(site, surplus(history));
  return written;
}

function isSame(rendered: Content, deployed: Content): boolean {
  const substance = ({ chart, config, manifest, hooks }: Content): unknown[] => [
    chart.metadata,
    config ?? {},
    manifest,
    (hooks ?? []).map((hook) => hook.manifest.trim()).sort(),
  ];
  return isDeepStrictEqual(substance(rendered), substance(deployed));
}

/**
 * A digest of all in a rendering that a plan rests on: which objects there are, what they refer to, and which of them
 * change. Two renderings that differ only in their random values have the same shape.
 */
export async function shapeOf(site: Site, history: HelmRevision[], content: Content): Promise<string> {
  const { namespace } = site.spec;
  const earlier = currentRevisions(history.filter(({ number }) => number < content.version));
  const before = (await Promise.all(earlier.map((revision) => readContent(site, revision)))).map((each) =>
    byId(each, namespace),
  );
  const objects = [...byId(content, namespace)].map(([id, object]) => [
    skeletonOf(object),
    before.map((old) => isDeepStrictEqual(old.get(id), object)),
  ]);
  return hashOf([objects, hookObjects(content).map(skeletonOf)]);
}
