import { promisify } from 'node:util';
import { gunzip, gzipSync } from 'node:zlib';
import type { Connection, Resource } from '../../kube/index.js';
import { ignoring, type LiveObject, objectKey } from '../../kube/index.js';
import type { JsonObject } from '../../model/core/index.js';
import { digestOf, type ReleaseSpec } from './schema.js';

const SECRETS: Resource = { group: '', version: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true, verbs: [] };

/** `<digest of the spec>.<revision>`. Helm copies labels to later revisions, where the number then no longer fits. */
const APPLIED = 'coppice.dev/applied';
const AUTO_INSTALLED = 'coppice.dev/auto-installed';

/** A release in a cluster that was checked to be the recorded one. */
export interface Site {
  spec: ReleaseSpec;
  connection: Connection;
  signal?: AbortSignal;
}

/** The metadata of the Secret in which Helm records one revision. */
export interface Revision {
  number: number;
  status: string;
  metadata: LiveObject['metadata'];
}

export interface Hook {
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
  hooks?: Hook[];
  apply_method?: string;
}

/** Oldest first. Unlike `helm uninstall --ignore-not-found`, this does not take Forbidden for an absent release. */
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

export async function readContent({ connection, signal }: Site, { metadata }: Revision): Promise<Content> {
  const secret = await connection.get(SECRETS, metadata, { signal });
  const encoded = (secret?.data as { release?: string } | undefined)?.release;
  if (!encoded) throw new Error(`Helm's record ${metadata.name} has disappeared or is empty`);
  // Helm encodes it in base64, and so does the Secret.
  const packed = Buffer.from(Buffer.from(encoded, 'base64').toString(), 'base64');
  return JSON.parse((await promisify(gunzip)(packed)).toString());
}

/** Changes a record, unless something else has done so since it was listed. */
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

/** Oldest first, so that an interruption leaves the newest. True if the answers prove that all are gone. */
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

/** Fits no revision: it says that the release is Coppice's, and not that it is as declared. */
export const MARK = { [APPLIED]: 'unknown' };

const appliedLabel = ({ metadata }: Revision): string | undefined => metadata.labels?.[APPLIED];

/** Coppice installed or adopted it. That gives no right to delete it, which takes a claim too. */
export const isMarked = (history: Revision[]): boolean => history.some((revision) => appliedLabel(revision));

export const isOwnAttempt = (revision: Revision): boolean =>
  appliedLabel(revision)?.endsWith(`.${revision.number}`) ?? false;

export const wasAutoInstalled = (revision: Revision): boolean =>
  isOwnAttempt(revision) && revision.metadata.labels?.[AUTO_INSTALLED] === 'true';

export const isAsDeclared = (revision: Revision, spec: ReleaseSpec): boolean =>
  revision.status === 'deployed' && appliedLabel(revision) === labelsFor(spec, revision.number)[APPLIED];

/** A record that `helm uninstall --keep-history` left is no release. */
export const exists = (history: Revision[]): boolean => (history.at(-1)?.status ?? 'uninstalled') !== 'uninstalled';

export const recordKeys = ({ spec }: Site, history: Revision[]): string[] =>
  history.map(({ metadata }) => objectKey({ ...SECRETS, ...spec, name: metadata.name }));
