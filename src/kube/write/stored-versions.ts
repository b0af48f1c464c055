// The server refuses to drop a version from a CRD while `status.storedVersions` lists it, and never updates that list
// itself. So the objects are first written again, which stores them in the current version.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import {
  isJsonObject,
  type Json,
  type JsonObject,
  listNames,
  PermanentError,
  valueAt,
} from '../../model/core/index.js';
import { objectPath } from '../api/connection.js';
import { isAbsence } from '../api/errors.js';
import { definedBy } from '../objects/definition.js';
import { isCrd } from '../objects/kinds.js';
import { type KubeObject, kindOf, type LiveObject, objectName } from '../objects/object.js';
import { objectsAt, textAt, textsAt } from '../objects/paths.js';
import type { Endpoint } from './send.js';

const CONCURRENCY = 16;
// Each API server learns of a new storage version by itself. Kubernetes allows them as long for a new CRD.
const SETTLE_MS = 5000;

const versionsOf = (crd: KubeObject): JsonObject[] => objectsAt(crd, 'spec.versions');
const storageOf = (crd: KubeObject): JsonObject | undefined => versionsOf(crd).find(({ storage }) => storage);
const versionIn = (crd: KubeObject, name: Json | undefined): JsonObject | undefined =>
  versionsOf(crd).find((version) => version.name === name);
const hasWebhook = (crd: KubeObject): boolean => textAt(crd, 'spec.conversion.strategy') === 'Webhook';

/** The versions in which objects may be stored, and which the manifest no longer has. None for any other kind. */
export function droppedVersions(manifest: KubeObject, live: KubeObject): string[] {
  if (!isCrd(kindOf(manifest)) || !storageOf(manifest)) return [];
  return textsAt(live, 'status.storedVersions').filter((name) => !versionIn(manifest, name));
}

/** The manifest with those versions still in it. The server accepts this one before the objects are rewritten. */
export function withDroppedVersions(manifest: KubeObject, live: KubeObject): KubeObject {
  const kept = droppedVersions(manifest, live).map((name) => ({ ...versionIn(live, name), storage: false }));
  return { ...manifest, spec: { ...(manifest.spec as JsonObject), versions: [...versionsOf(manifest), ...kept] } };
}

/** The version to store the objects in: the live CRD's if the manifest keeps that, and else the manifest's. */
const targetOf = (manifest: KubeObject, live: KubeObject): JsonObject =>
  (versionIn(manifest, storageOf(live)?.name) ? storageOf(live) : storageOf(manifest)) as JsonObject;

/** Says what the rewrite will do. Throws a `PermanentError` if it cannot be done without harm. Changes nothing. */
export async function checkRewrite(endpoint: Endpoint, manifest: KubeObject, live: LiveObject): Promise<string> {
  const [target, dropped] = [targetOf(manifest, live), listNames(droppedVersions(manifest, live))];
  const summary = `its objects are first stored again as ${target.name}, since it drops the stored version ${dropped}`;
  const [source, known] = [storageOf(live), versionIn(live, target.name)];
  if (known && (known === source || hasWebhook(live))) return summary;

  const refuse = (why: string): never => {
    const advice = `first apply a version of it that has both ${source?.name} and ${target.name}, and stores ${target.name}`;
    throw new PermanentError(`it drops the stored version ${dropped}, and ${why}; ${advice}`);
  };
  const resource = definedBy(live);
  if (!resource.version) refuse('its objects cannot be read');
  for (const object of await endpoint.connection.list(resource, { signal: endpoint.signal })) {
    if (!known && (hasWebhook(live) || hasWebhook(manifest))) refuse('no webhook converts its objects');
    const { apiVersion: _apiVersion, kind: _kind, metadata, status: _status, ...content } = object;
    const lost = prunedField(content, schemaOf(versionIn(live, resource.version)), schemaOf(known ?? target));
    const name = objectName({ ...resource, namespace: metadata.namespace ?? '', name: metadata.name });
    if (lost) refuse(`${name} would lose its field ${lost.join('.')}`);
  }
  return summary;
}

const schemaOf = (version: JsonObject | undefined): Json | undefined => valueAt(version, ['schema', 'openAPIV3Schema']);

/** The path of a field that the schema `to` has no place for. A field that only has its default in `from` is no loss. */
function prunedField(value: Json, from: Json | undefined, to: Json | undefined): string[] | undefined {
  if (!Array.isArray(value) && !isJsonObject(value)) return undefined;
  for (const [key, child] of Object.entries(value)) {
    const schemaIn = (schema: Json | undefined): Json | undefined =>
      Array.isArray(value)
        ? valueAt(schema, ['items'])
        : (valueAt(schema, ['properties', key]) ?? valueAt(schema, ['additionalProperties']));
    const isKept =
      valueAt(to, ['x-kubernetes-preserve-unknown-fields']) || child === valueAt(schemaIn(from), ['default']);
    const rest = schemaIn(to) ? prunedField(child, schemaIn(from), schemaIn(to)) : isKept ? undefined : [];
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** Stores every object in a version that the manifest keeps, and then tells the server so. It is safe to repeat. */
export async function rewriteObjects(endpoint: Endpoint, manifest: KubeObject, read: LiveObject): Promise<void> {
  const { connection, resource, signal } = endpoint;
  await checkRewrite(endpoint, manifest, read);
  const target = targetOf(manifest, read);
  let live = read;
  if (target.name !== storageOf(live)?.name) {
    const all = versionIn(live, target.name) ? versionsOf(live) : [...versionsOf(live), target];
    const versions = all.map((version) => ({ ...version, storage: version.name === target.name }));
    const { resourceVersion } = live.metadata;
    live = await connection.patch(
      resource,
      live.metadata,
      { metadata: { resourceVersion }, spec: { versions } },
      signal,
    );
  }
  const changedAt = Math.max(0, ...(live.metadata.managedFields ?? []).map(({ time = '' }) => Date.parse(time) || 0));
  // An earlier attempt or run may have only just changed the storage version. Those times are whole seconds.
  const settleMs = live === read ? Math.min(SETTLE_MS, changedAt + 1000 + SETTLE_MS - Date.now()) : SETTLE_MS;
  if (settleMs > 0) await sleep(settleMs, undefined, { signal });

  const defined = definedBy(live);
  if (!defined.version) throw new PermanentError('its objects cannot be stored again, since it serves no version');
  await pLimit(CONCURRENCY).map(await connection.list(defined, { metadataOnly: true, signal }), ({ metadata }) =>
    connection.patch(defined, metadata, {}, signal).catch((error: Error) => {
      if (!isAbsence(error))
        throw new Error(`${defined.kind} ${metadata.name} cannot be stored again: ${error.message}`);
    }),
  );

  const now = await connection.get(resource, live.metadata, { signal });
  if (now?.metadata.generation !== live.metadata.generation)
    throw new Error('it changed while its objects were stored again');
  await connection.transport.request({
    method: 'PATCH',
    path: `${objectPath(resource, live.metadata)}/status`,
    contentType: 'application/merge-patch+json',
    body: { metadata: { resourceVersion: now?.metadata.resourceVersion }, status: { storedVersions: [target.name] } },
    signal,
  });
}
