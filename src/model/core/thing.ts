import type { Edge } from './edge.js';
import type { Json, JsonObject, JsonPath } from './json.js';

export type OnOrphan = 'delete' | 'abandon' | 'protect';

/** The type of a node that stands for no real thing. It turns all-to-all edges into a linear number. */
export const GROUP = 'group';

/** What the file says of one real thing. Holds no secret: the spec is stored apart, sealed. */
export interface DeclaredThing {
  /** The identity of the real thing. Installations that declare the same key share the thing. */
  key: string;
  /** What people call it: its path in the file. */
  name: string;
  type: string;
  edges: Edge[];
  /** The hash under which the store keeps the spec. Groups have none. */
  spec?: string;
  /** Equal digests declare the same thing in the same way. Left out, `spec` is compared. */
  digest?: string;
  /** Equal footprints mean that deleting one item would delete the other's thing. */
  footprint?: string;
  /** Left out: `delete`. */
  onOrphan?: OnOrphan;
  /** Why `onOrphan` is what it is, where the file does not say so itself. */
  note?: string;
  /** Those that its spec uses. Left out, the spec is not substituted at all. */
  imports?: Record<string, ImportSource>;
  /** Something imports from this item, so its output has to be stored. */
  exported?: true;
  attempts?: number;
  timeoutMs?: number;
  /** The provider's own description of the thing, such as its kind and cluster. */
  facts?: JsonObject;
}

export const hasImports = (item: DeclaredThing): boolean => Object.keys(item.imports ?? {}).length > 0;

export interface ImportSource {
  key: string;
  path: JsonPath;
}

/** One installation's claim on a thing: a row of the inventory. */
export interface ThingRecord extends DeclaredThing {
  /** Anything but `ready` is dirty: a step started and did not finish. */
  state: 'applying' | 'ready' | 'deleting';
  /** No apply of it has ever been ready, so the thing may never have existed. */
  neverReady?: true;
  /** Hashes of the imported values that the last apply used, and of its output. */
  values?: string;
  output?: string;
  /** What the provider needs to find the thing again. */
  handle?: Json;
  /** The target's own id of the thing. Two keys with one uid are one thing. */
  uid?: string;
  /** Keys of the things inside this one, such as a release's objects. The record claims them too. */
  covers?: string[];
  /** The generation that took over a thing that existed already. */
  adoptedIn?: number;
  /** Used but not owned, like a Namespace that existed already. Never deleted. */
  borrowed?: true;
  /** Keys of shared things that need this one by another installation's declaration. */
  neededBy?: string[];
  /** What another installation has applied to the shared thing since, which is then what a deletion uses. */
  latest?: Pick<ThingRecord, 'spec' | 'imports' | 'values'>;
  /** Why its deletion is stuck. */
  stuck?: string;
}

export const isAbandoned = (record: ThingRecord): boolean => record.onOrphan === 'abandon' || record.borrowed === true;
