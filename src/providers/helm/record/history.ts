// Helm's record of a release: one Secret for each revision.

import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { HELM_MANAGER, ignoring, type LiveObject, ONLY_IF_ABSENT, SECRETS } from '../../../kube/index.js';
import {
  formatBytes,
  formatCount,
  groupBy,
  type JsonObject,
  type MultiMap,
  PermanentError,
} from '../../../model/core/index.js';
import { type Site, storageOf } from './site.js';

/** The metadata of the Secret in which Helm records one revision. */
export interface HelmRevision {
  number: number;
  status: string;
  metadata: LiveObject['metadata'];
}

export interface RecordedHook {
  manifest: string;
  events?: string[];
  last_run?: { phase?: string; started_at?: string; completed_at?: string };
}

/** A revision's content, which is also what `helm upgrade --output=json` prints. */
export interface Content {
  version: number;
  namespace?: string;
  info: { status: string; description?: string; first_deployed?: string; last_deployed?: string };
  chart: { metadata: JsonObject; files?: { name: string; data?: string }[] | null };
  config?: JsonObject;
  manifest?: string;
  hooks?: RecordedHook[];
}

/** As many as Helm's command line keeps. */
const REVISIONS_KEPT = 10;
const SECRET_BYTES = 1024 * 1024;

const revisionOf = ({ metadata }: LiveObject): HelmRevision => ({
  number: Number(metadata.labels?.version),
  status: metadata.labels?.status ?? 'unknown',
  metadata,
});

/** Lists the revisions of these releases of one Namespace, oldest first. Throws on Forbidden, which is no absence. */
export async function readHistories(site: Site, releases: string[]): Promise<MultiMap<HelmRevision>> {
  const { spec, connection, signal } = site;
  const labelSelector = releases.length === 1 ? `owner=helm,name=${releases[0]}` : 'owner=helm';
  const secrets = await connection.list(SECRETS, {
    namespace: storageOf(spec),
    labelSelector,
    metadataOnly: true,
    signal,
  });
  const revisions = secrets.map(revisionOf).sort((a, b) => a.number - b.number);
  await readAhead(
    site,
    revisions.filter(
      ({ status, metadata }) => status === 'deployed' && releases.includes(String(metadata.labels?.name)),
    ),
  );
  return groupBy(revisions, ({ metadata }) => String(metadata.labels?.name));
}

export const readHelmHistory = async (site: Site): Promise<HelmRevision[]> =>
  (await readHistories(site, [site.spec.release])).at(site.spec.release);

/** Whether the release is installed. `helm uninstall --keep-history` leaves records of one that is not. */
export const exists = (history: HelmRevision[]): boolean => (history.at(-1)?.status ?? 'uninstalled') !== 'uninstalled';

export const wasDeployed = ({ status }: HelmRevision): boolean =>
  ['deployed', 'superseded', 'uninstalling'].includes(status);

export const isPending = ({ status }: HelmRevision): boolean => status.startsWith('pending');

/** The revisions whose objects may exist: the last one that was deployed, and the unfinished ones after it. */
export function currentRevisions(history: HelmRevision[]): HelmRevision[] {
  const installed = history.slice(history.findLastIndex(({ status }) => status === 'uninstalled') + 1);
  return installed.slice(Math.max(0, installed.findLastIndex(wasDeployed)));
}

/** One run reads a revision when it plans, and in the steps of its base, its members and its head. */
const contents = new LRUCache<string, Content>({ maxSize: 64 * 1024 * 1024, ttl: 60_000, ttlAutopurge: true });

const cacheKey = ({ uid, resourceVersion }: HelmRevision['metadata']): string => `${uid} ${resourceVersion}`;

/** Secrets that a list has brought, by the metadata of their revision. They stay compressed until they are asked for. */
const readEarly = new WeakMap<HelmRevision['metadata'], LiveObject>();
const AHEAD = { fewest: 4, atOnce: 100 };

/** Reads the Secrets of many deployed revisions in few requests. If that fails, `readContent` reads each, and reports it. */
async function readAhead({ spec, connection, signal }: Site, deployed: HelmRevision[]): Promise<void> {
  const unread = deployed.map(({ metadata }) => metadata).filter((metadata) => !contents.has(cacheKey(metadata)));
  while (unread.length >= AHEAD.fewest) {
    const wanted = new Map(unread.splice(0, AHEAD.atOnce).map((metadata) => [cacheKey(metadata), metadata]));
    const names = [...wanted.values()].map(({ labels }) => labels?.name);
    const labelSelector = `owner=helm,status=deployed,name in (${names.join()})`;
    const secrets = await connection
      .list(SECRETS, { namespace: storageOf(spec), labelSelector, signal })
      .catch(() => []);
    for (const secret of secrets) {
      const metadata = wanted.get(cacheKey(secret.metadata));
      if (metadata) readEarly.set(metadata, secret);
    }
  }
}

export async function readContent({ connection, signal }: Site, { metadata }: HelmRevision): Promise<Content> {
  const known = contents.get(cacheKey(metadata));
  if (known) return known;
  const secret = readEarly.get(metadata) ?? (await connection.get(SECRETS, metadata, { signal }));
  const encoded = (secret?.data as { release?: string } | undefined)?.release;
  if (!secret || !encoded) throw new Error(`Helm's record ${metadata.name} has disappeared or is empty`);
  // Helm encodes it in base64, and so does the Secret.
  const text = (await promisify(gunzip)(Buffer.from(Buffer.from(encoded, 'base64').toString(), 'base64'))).toString();
  const content: Content = JSON.parse(text);
  contents.set(cacheKey(secret.metadata), content, { size: text.length });
  return content;
}

/** Returns a revision's content as its Secret has it. Throws if it does not fit. */
export async function encode(content: Content): Promise<{ release: string; size: number }> {
  const text = JSON.stringify(content);
  const packed = (await promisify(gzip)(text, { level: 9 })).toString('base64');
  if (packed.length <= SECRET_BYTES) return { release: Buffer.from(packed).toString('base64'), size: text.length };
  throw new PermanentError(
    `Helm's record of it would have ${formatCount(packed.length)} bytes, and a Secret holds ${formatBytes(SECRET_BYTES)}. ` +
      'Move large CRDs to crds/, name unneeded files in .helmignore, or split the chart',
  );
}

const now = (): string => String(Math.floor(Date.now() / 1000));

/** Writes the revision `content.version`. Throws if it exists, so that this and a `helm` command never both go on. */
export async function addRevision(
  { spec, connection, signal }: Site,
  content: Content,
  labels: Record<string, string>,
): Promise<HelmRevision> {
  const { release, size } = await encode(content);
  const own = {
    name: spec.release,
    owner: 'helm',
    status: content.info.status,
    version: String(content.version),
    createdAt: now(),
  };
  const name = `sh.helm.release.v1.${spec.release}.v${content.version}`;
  const metadata = { name, namespace: storageOf(spec), labels: { ...labels, ...own }, ...ONLY_IF_ABSENT };
  const secret = { apiVersion: 'v1', kind: 'Secret', type: 'helm.sh/release.v1', metadata, data: { release } };
  const revision = revisionOf(await connection.apply(SECRETS, secret, { manager: HELM_MANAGER, signal }));
  contents.set(cacheKey(revision.metadata), content, { size });
  return revision;
}

/** Edits Helm's record of a revision, and `revision` with it. Throws if something else has changed it since it was listed. */
export async function amend(
  { connection, signal }: Site,
  revision: HelmRevision,
  { content, labels }: { content?: Content; labels?: Record<string, string> },
): Promise<void> {
  const { release, size = 1 } = content ? await encode(content) : {};
  const patch = {
    metadata: {
      resourceVersion: revision.metadata.resourceVersion,
      labels: { ...labels, ...(content && { status: content.info.status, modifiedAt: now() }) },
    },
    ...(release && { data: { release } }),
  };
  Object.assign(revision, revisionOf(await connection.patch(SECRETS, revision.metadata, patch, signal)));
  if (content) contents.set(cacheKey(revision.metadata), content, { size });
}

export async function setStatus(
  site: Site,
  revision: HelmRevision,
  status: string,
  description?: string,
): Promise<void> {
  const content = await readContent(site, revision);
  await amend(site, revision, {
    content: { ...content, info: { ...content.info, status, ...(description && { description }) } },
  });
}

/** Deletes revisions, oldest first so that a crash leaves the newest. Returns true if all are confirmed gone. */
export async function purge({ connection, signal }: Site, revisions: HelmRevision[]): Promise<boolean> {
  for (const { metadata } of revisions) {
    const options = { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' } as const;
    if (!(await connection.delete(SECRETS, metadata, options, signal).catch(ignoring(404)))) return false;
  }
  return true;
}

/** The revisions that Helm would delete to make room for one more. The last that was deployed stays. */
export function surplus(history: HelmRevision[]): HelmRevision[] {
  const deployed = history.findLast(wasDeployed);
  return history.filter((revision) => revision !== deployed).slice(0, Math.max(0, history.length + 1 - REVISIONS_KEPT));
}
