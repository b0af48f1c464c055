import { cached, groupBy, type MultiMap } from '../../model/core/index.js';
import type { Resource } from '../api/discovery.js';
import { pluralOf } from '../objects/built-in.js';
import { type GroupKind, type KubeObject, kindName, type ObjectRef, objectKey, objectName } from '../objects/object.js';

/** One object of the cluster. For kinds that name no others, such as Secrets, `object` has only the metadata. */
export interface Entry {
  key: string;
  ref: ObjectRef;
  resource: Resource;
  object: KubeObject;
  /** The run has yet to apply it. `object` is the manifest, with the metadata and status that it has now, if any. */
  isPlanned?: true;
}

/** A list that could not be read. It is never taken for an empty one. */
export interface Gap {
  kind: string;
  /** Empty for the whole cluster. */
  namespace: string;
  reason: string;
}

export function entryOf(cluster: string, resource: Resource, object: KubeObject): Entry {
  const { namespace = '', name } = object.metadata;
  const ref = { cluster, group: resource.group, kind: resource.kind, namespace, name };
  return { key: objectKey(ref), ref, resource, object };
}

/** An object that the scene lacks, because it is absent or may not be listed. It has no uid. */
export const stubOf = (ref: ObjectRef): Entry => ({
  key: objectKey(ref),
  ref,
  resource: {
    group: ref.group,
    kind: ref.kind,
    version: '',
    plural: pluralOf(ref.kind),
    namespaced: ref.namespace !== '',
    verbs: [],
  },
  object: { apiVersion: '', kind: ref.kind, metadata: { name: ref.name } },
});

export const nameOf = ({ ref }: Entry): string => objectName(ref);
export const uidOf = ({ object }: Entry): string => object.metadata.uid ?? '';

/** The part of a cluster that some deletions concern, as plain data. It never changes, and rules only read it. */
export class Scene {
  readonly #entries = new Map<string, Entry>();
  readonly #derived = new Map<unknown, unknown>();

  /** Of two entries with one key, the later counts. */
  constructor(
    entries: Iterable<Entry>,
    readonly gaps: Gap[] = [],
  ) {
    for (const entry of entries) this.#entries.set(entry.key, entry);
  }

  get entries(): Iterable<Entry> {
    return this.#entries.values();
  }

  get(key: string): Entry | undefined {
    return this.#entries.get(key);
  }

  /** Takes `Kind.group`. */
  ofKind(...kinds: string[]): Entry[] {
    const index = this.derive(byKind);
    return kinds.length === 1 ? index.at(kinds[0] as string) : kinds.flatMap((kind) => index.at(kind));
  }

  named(name: string): Entry[] {
    return this.derive(byName).at(name);
  }

  withUid(uid: string): Entry | undefined {
    return this.derive(byUid).get(uid);
  }

  /** The objects that have this uid among their owners. */
  ownedBy(uid: string): Entry[] {
    return this.derive(byOwner).at(uid);
  }

  /** The gaps that may hide objects of this kind in this Namespace, or with '' in any. */
  gapsIn(of: GroupKind, namespace: string): Gap[] {
    const kind = kindName(of);
    return this.gaps.filter((gap) => gap.kind === kind && (!namespace || gap.namespace === namespace));
  }

  /** Computes an index of the scene once. `compute` is the key, so it must be the same function each time. */
  derive<T>(compute: (scene: Scene) => T): T {
    return cached(this.#derived, compute, () => compute(this)) as T;
  }
}

/** Makes a function of a scene and one of its entries that computes each answer once. */
export function remembered<T>(compute: (scene: Scene, entry: Entry) => T): (scene: Scene, entry: Entry) => T {
  const answers = (): Map<Entry, T> => new Map();
  return (scene, entry) => cached(scene.derive(answers), entry, () => compute(scene, entry));
}

const byKind = ({ entries }: Scene): MultiMap<Entry> => groupBy(entries, ({ ref }) => kindName(ref));
const byName = ({ entries }: Scene): MultiMap<Entry> => groupBy(entries, ({ ref }) => ref.name);
const byOwner = ({ entries }: Scene): MultiMap<Entry> =>
  groupBy(entries, ({ object }) => object.metadata.ownerReferences?.map(({ uid }) => uid));
const byUid = (scene: Scene): Map<string, Entry> => new Map([...scene.entries].map((entry) => [uidOf(entry), entry]));
