import type { Resource } from '../../kube/index.js';
import { findKind, type KubeObject, NAMESPACE, type ObjectRef, objectKey, parseApiVersion } from '../../kube/index.js';
import { isJsonObject, type Json } from '../../model/core/index.js';
import { parseDocuments } from '../../support/yaml/index.js';
import type { Site } from './history.js';

/** An object that a manifest names, of a kind that the cluster serves. */
export interface Member {
  key: string;
  ref: ObjectRef & { version: string };
  resource: Resource;
  object: KubeObject;
}

interface ManifestDocument {
  text: string;
  objects: KubeObject[];
}

function parseManifest(manifest = ''): ManifestDocument[] {
  return manifest.split(/^---/m).map((text) => {
    try {
      return { text, objects: parseDocuments(text).flatMap(objectsIn) };
    } catch (error) {
      const source = /^# Source: (.*)/m.exec(text)?.[1] ?? 'the manifest';
      throw new Error(`what Helm made of ${source} cannot be read: ${(error as Error).message}`);
    }
  });
}

function objectsIn(value: Json | undefined): KubeObject[] {
  if (!isJsonObject(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') return [];
  if (value.kind.endsWith('List') && Array.isArray(value.items)) return value.items.flatMap(objectsIn);
  return isJsonObject(value.metadata) && value.metadata.name ? [value as KubeObject] : [];
}

/** Undefined where the kind does not exist, so that no such object can. */
async function memberOf({ spec, connection }: Site, object: KubeObject): Promise<Member | undefined> {
  const resource = await findKind(connection, { ...parseApiVersion(object.apiVersion), kind: object.kind });
  if (!resource) return undefined;
  const { group, version, kind, namespaced } = resource;
  const namespace = namespaced ? String(object.metadata.namespace || spec.namespace) : '';
  const ref = { cluster: spec.cluster, group, version, kind, namespace, name: String(object.metadata.name) };
  return { key: objectKey(ref), ref, resource, object };
}

/** By key. Where two manifests name one object, the later wins. */
export async function membersOf(site: Site, ...manifests: (string | undefined)[]): Promise<Map<string, Member>> {
  const documents = manifests.flatMap((manifest) => parseManifest(manifest));
  const members = await Promise.all(documents.flatMap(({ objects }) => objects.map((each) => memberOf(site, each))));
  return new Map(members.flatMap((member) => (member ? [[member.key, member]] : [])));
}

/**
 * The manifest without the objects that Helm is not to touch, and without those in an API version that is no longer
 * served: a single one of these stops Helm from deleting or upgrading anything. Undefined if there are none.
 */
export async function trimManifest(
  site: Site,
  manifest: string | undefined,
  spared: ReadonlySet<string> = new Set(),
): Promise<string | undefined> {
  // A CRD may have been deleted since its kind was last looked up.
  site.connection.discovery.forget();
  const stays = async (object: KubeObject): Promise<boolean> => {
    const member = await memberOf(site, object);
    return member?.ref.version === parseApiVersion(object.apiVersion).version && !spared.has(member.key);
  };
  const trim = async ({ text, objects }: ManifestDocument): Promise<string> => {
    const staying = await Promise.all(objects.map(stays));
    if (staying.every(Boolean)) return text;
    const rest = objects.filter((_, index) => staying[index]);
    return `\n${rest.map((object) => JSON.stringify(object)).join('\n---\n')}\n`;
  };
  const trimmed = (await Promise.all(parseManifest(manifest).map(trim))).join('---');
  return trimmed === (manifest ?? '') ? undefined : trimmed;
}

export const namespaceKey = (cluster: string, name: string): string =>
  objectKey({ ...NAMESPACE, cluster, namespace: '', name });
