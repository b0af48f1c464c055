import { promisify } from 'node:util';
import { gunzip, gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { type Connection, ignoring, type LiveObject, objectKey, SECRETS, type Target } from '../../../kube/index.js';
import type { JsonObject } from '../../../model/core/index.js';
import { digestOf, type ReleaseRef, type ReleaseSpec } from '../schema.js';

/** `<digest of the spec>.<revision>`. Helm copies labels to later revisions, where the number then no longer fits. */
const APPLIED = 'coppice.dev/applied';
const AUTO_INSTALLED = 'coppice.dev/auto-installed';

/** A release, and a connection that has been checked to lead to its cluster. */
export interface Site<Spec = Target & ReleaseRef> {
  spec: Spec;
  connection: Connection;
  signal?: AbortSignal;
}

/** The metadata of the Secret in which Helm records one revision. */
export interface Revision {
  number: number;
  status: string;
  metadata: LiveObject['metadata'];
}

export interface RecordedHook {
  name?: string;
  kind?: string;
  manifest: string;
  events?: string[];
  delete_policies?: string[];
  last_run?: { phase?: string };
}

/** A revision's content, which is also what `helm upgrade --output=json` prints. */
export interface Content {
  info: { status: string; description?: string };
  chart: { metadata: JsonObject };
  config?: JsonObject;
  manifest?: string;
  hooks?: RecordedHook[];
  apply_method?: string;
}

/** Lists the release's revisions, oldest first. Throws on Forbidden, which must not be mistaken for an absent release. */
export async function readHistory({ spec, connection, signal }: Site): Promise<Revision[]> {
  const labelSelector = `owner=helm,name=${spec.release}`;
  const secrets = await connection.list(SECRETS, {
    namespace: spec.namespace,
    labelSelector,
    metadataOnly: true,
    signal,
  });
  return secrets.map(revisionOf).sort((a, b) => a.number - b.number);
}

const revisionOf = ({ metadata }: LiveObject): Revision => ({
  number: Number(metadata.labels?.version),
  status: metadata.labels?.status ?? 'unknown',
  metadata,
});

/** The revisions whose objects may exist: the last one that was deployed, and the failed ones after it. */
export const currentRevisions = (history: Revision[]): Revision[] =>
  history.slice(
    Math.max(
      0,
      history.findLastIndex(({ status }) => status === 'deployed' || status === 'superseded'),
    ),
  );

/** One run reads a revision when it plans, when it observes and in each poll of a step. */
const contents = new LRUCache<string, Content>({ maxSize: 32 * 1024 * 1024, ttl: 60_000, ttlAutopurge: true });

export async function readContent({ connection, signal }: Site, { metadata }: Revision): Promise<Content> {
  const known = contents.get(`${metadata.uid} ${metadata.resourceVersion}`);
  if (known) return known;
  const secret = await connection.get(SECRETS, metadata, { signal });
  const encoded = (secret?.data as { release?: string } | undefined)?.release;
  if (!encoded) throw new Error(`Helm's record ${metadata.name} has disappeared or is empty`);
  // Helm encodes it in base64, and so does the Secret.
  const packed = Buffer.from(Buffer.from(encoded, 'base64').toString(), 'base64');
  const text = (await promisify(gunzip)(packed)).toString();
  const content: Content = JSON.parse(text);
  contents.set(`${secret?.metadata.uid} ${secret?.metadata.resourceVersion}`, content, { size: text.length });
  return content;
}

/** Edits Helm's record of a revision. Throws if something else has changed it since it was listed. */
export async function amend(
  { connection, signal }: Site,
  revision: Revision,
  { content, labels }: { content?: Content; labels?: Record<string, string> },
): Promise<void> {
  const release = content && Buffer.from(gzipSync(JSON.stringify(content)).toString('base64')).toString('base64');
  const patch = {
    metadata: {
      resourceVersion: revision.metadata.resourceVersion,
      labels: { ...labels, ...(content && { status: content.info.status }) },
    },
    ...(release && { data: { release } }),
  };
  Object.assign(revision, revisionOf(await connection.patch(SECRETS, revision.metadata, patch, signal)));
}

/** Deletes Helm's records, oldest first so that a crash leaves the newest. Returns true if all are confirmed gone. */
export async function purge({ connection, signal }: Site, history: Revision[]): Promise<boolean> {
  for (const { metadata } of history) {
    const options = { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' } as const;
    if (!(await connection.delete(SECRETS, metadata, options, signal).catch(ignoring(404)))) return false;
  }
  return true;
}

export const labelsFor = (spec: ReleaseSpec, revision: number): Record<string, string> => ({
  [APPLIED]: `${digestOf(spec)}.${revision}`,
  [AUTO_INSTALLED]: String(spec.autoInstalled === true),
});

/** The label that marks a release as Coppice's without saying that any revision is as declared. */
export const MARK = { [APPLIED]: 'unknown' };

const appliedLabel = ({ metadata }: Revision): string | undefined => metadata.labels?.[APPLIED];

/** Whether Coppice installed or adopted the release. A deletion also needs a claim in the inventory. */
export const isMarked = (history: Revision[]): boolean => history.some((revision) => appliedLabel(revision));

export const isOwnAttempt = (revision: Revision): boolean =>
  appliedLabel(revision)?.endsWith(`.${revision.number}`) ?? false;

export const wasAutoInstalled = (revision: Revision): boolean =>
  isOwnAttempt(revision) && revision.metadata.labels?.[AUTO_INSTALLED] === 'true';

export const isAsDeclared = (revision: Revision, spec: ReleaseSpec): boolean =>
  revision.status === 'deployed' && appliedLabel(revision) === labelsFor(spec, revision.number)[APPLIED];

/** Whether the release is installed. `helm uninstall --keep-history` leaves records of one that is not. */
export const exists = (history: Revision[]): boolean => (history.at(-1)?.status ?? 'uninstalled') !== 'uninstalled';

export const recordKeys = ({ spec }: Site, history: Revision[]): string[] =>
  history.map(({ metadata }) => objectKey({ ...SECRETS, ...spec, name: metadata.name }));
