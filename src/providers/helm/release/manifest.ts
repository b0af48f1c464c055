import { dump } from 'js-yaml';
import { LRUCache } from 'lru-cache';
import {
  type Declared,
  definedBy,
  findKind,
  type GroupKind,
  isCrd,
  type KubeObject,
  kindName,
  kindOf,
  type ObjectRef,
  objectKey,
  type Resource,
} from '../../../kube/index.js';
import { isJsonObject, type Json } from '../../../model/core/index.js';
import { parseDocuments } from '../../../support/yaml/index.js';
import type { Site } from './history.js';

/** An object that a release's manifest names. */
export interface Member extends Declared {
  ref: ObjectRef & { version: string };
  /** Its `plural` is empty if the cluster does not serve the kind yet. */
  resource: Resource;
}

interface ManifestDocument {
  text: string;
  objects: KubeObject[];
}

const parsed = new LRUCache<string, ManifestDocument[]>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (_, manifest) => manifest.length + 1,
  ttl: 60_000,
  ttlAutopurge: true,
  memoMethod: (manifest) => parseManifest(manifest),
});

export const objectsOf = (manifest = ''): KubeObject[] => parsed.memo(manifest).flatMap(({ objects }) => objects);

function parseManifest(manifest: string): ManifestDocument[] {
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
  return isJsonObject(value.metadata) && (value.metadata.name || value.metadata.generateName)
    ? [value as KubeObject]
    : [];
}

type Kind = GroupKind & { version: string };

/** `unserved` describes a kind that the cluster lacks. Without it, the objects of such a kind are left out. */
async function resolve(
  { spec, connection }: Site,
  objects: KubeObject[],
  unserved?: (kind: Kind) => Resource,
): Promise<Map<string, Member>> {
  const kinds = new Map(objects.map((object) => [`${object.apiVersion} ${object.kind}`, kindOf(object)]));
  const served = [...kinds].map(
    async ([name, kind]) => [name, (await findKind(connection, kind)) ?? unserved?.(kind)] as const,
  );
  const resources = new Map(await Promise.all(served));
  const members = new Map<string, Member>();
  for (const object of objects) {
    const resource = resources.get(`${object.apiVersion} ${object.kind}`);
    if (!resource || !object.metadata.name) continue;
    const { group, version, kind, namespaced } = resource;
    const namespace = namespaced ? String(object.metadata.namespace || spec.namespace) : '';
    const ref = { cluster: spec.cluster, group, version, kind, namespace, name: String(object.metadata.name) };
    const key = objectKey(ref);
    members.set(key, { key, ref, resource, object, context: spec.context, item: spec.release });
  }
  return members;
}

/** The manifests' objects that can exist now, by key. If two manifests name one object, the later wins. */
export const membersOf = (site: Site, ...manifests: (string | undefined)[]): Promise<Map<string, Member>> =>
  resolve(site, manifests.flatMap(objectsOf));

/** All objects of a manifest, by key. A kind that neither the cluster nor `crds` has is assumed to be namespaced. */
export function plannedMembers(
  site: Site,
  manifest: string | undefined,
  crds: KubeObject[],
): Promise<Map<string, Member>> {
  const objects = objectsOf(manifest);
  const defined = new Map(kindsDefinedBy([...crds, ...objects]).map((resource) => [kindName(resource), resource]));
  return resolve(site, objects, (kind) => ({
    ...kind,
    plural: '',
    verbs: [],
    namespaced: defined.get(kindName(kind))?.namespaced ?? true,
  }));
}

export const kindsDefinedBy = (objects: KubeObject[]): Resource[] =>
  objects.filter((object) => isCrd(kindOf(object))).map(definedBy);

/**
 * Returns the manifest without the objects whose API version is no longer served, since one of those stops Helm from
 * upgrading anything. Returns undefined if there are none.
 */
export async function withoutUnserved(site: Site, manifest = ''): Promise<string | undefined> {
  // A CRD may have been deleted since its kind was last looked up.
  site.connection.discovery.forget();
  const members = [...(await membersOf(site, manifest)).values()];
  const served = new Set(
    members.flatMap(({ ref, object }) =>
      ref.version === kindOf(object).version ? `${object.apiVersion} ${object.kind}` : [],
    ),
  );
  const trim = ({ text, objects }: ManifestDocument): string => {
    const rest = objects.filter(({ apiVersion, kind }) => served.has(`${apiVersion} ${kind}`));
    return rest.length === objects.length
      ? text
      : `\n${rest.map((object) => JSON.stringify(object)).join('\n---\n')}\n`;
  };
  const trimmed = parsed.memo(manifest).map(trim).join('---');
  return trimmed === manifest ? undefined : trimmed;
}

/** Returns the manifest with each object passed through `edit`. A document whose objects are returned as they are keeps its text. */
export function rewriteManifest(manifest: string, edit: (object: KubeObject) => KubeObject | undefined): string {
  const rewrite = ({ text, objects }: ManifestDocument): string => {
    const edited = objects.map(edit);
    if (edited.every((object, index) => object === objects[index])) return text;
    const source = /^# Source: .*\n/m.exec(text)?.[0] ?? '';
    // Helm reads YAML 1.1, in which more plain texts are numbers or booleans.
    const style = { lineWidth: -1, noRefs: true, forceQuotes: true, quotingType: '"' } as const;
    // Helm 4 refuses empty output, which a chart of one omitted object would give.
    const kept = edited.filter((object) => object !== undefined);
    if (kept.length === 0) return '\n# left out\n';
    return `\n${kept.map((object) => source + dump(object, style)).join('---\n')}`;
  };
  return parseManifest(manifest).map(rewrite).join('---');
}
