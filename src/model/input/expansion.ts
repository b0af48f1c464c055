import type { Edge, Json, JsonObject, JsonPath, OnOrphan, Problem, ThingRecord } from '../core/index.js';
import type { Scope } from './scope.js';

/** What a provider is told when it expands items into things. */
export interface ExpandContext {
  /** The scope and CRD of kinds that the charts of this plan define, by cluster and kind. */
  kinds?: ReadonlyMap<string, { namespaced?: boolean; definition?: string }>;
  installation: string;
  /** The values of `-n` and `--context`. */
  namespace?: string;
  context?: string;
  /** What the installation's last run took from the kubeconfig. */
  defaults?: Defaults;
  /** What the run may use. A provider refuses an item that would read or change anything else. */
  scope?: Scope;
  /**
   * For an item that is taken from a revision: the version that the remote chart with this `origin` had then, and a spec
   * with that chart if the store has one.
   */
  earlierChart?(origin: string, item: string): Promise<{ version?: string; spec?: Json }>;
  /** `--create-namespace` was given. */
  createNamespace?: boolean;
  /** True for `plan --from`, which must not contact any server. */
  offline: boolean;
  /** The installation's inventory, of all types, by key. */
  recorded: ReadonlyMap<string, ThingRecord>;
  /** Loads the spec that each of these records was last applied with, in the same order. */
  specsOf(records: ThingRecord[]): Promise<Json[]>;

  /** Loads the other installations' claims on these keys. */
  foreignClaims?(keys: string[]): Promise<Claim[]>;
}

/** One real thing that an item declares, such as a Kubernetes object or a Helm release. */
export interface Thing<Spec> extends Found {
  /** The thing's identity. It starts with the type, to be unique across providers. Identical duplicates count once. */
  key: string;
  name: string;
  /** The type of the internal provider that acts on the thing, if that is not the one that expanded it. */
  type?: string;
  /** The path of the item that declares the thing. The thing inherits that item's edges and settings. */
  item?: string;
  spec: Spec;
  at?: JsonPath;
  /** Dependencies. An inferred edge to an unknown key is dropped. */
  edges?: Edge[];
  /** Overrides the item's `onOrphan`. `note` gives the reason, for the plan. */
  onOrphan?: OnOrphan;
  note?: string;
  /** The provider's own data about the thing. It is stored unencrypted, so it must have no secret values. */
  facts?: JsonObject;
  /** For an item with several things, the path of this thing's output in the item's, such as `['Service', 'web']`. */
  outputAt?: JsonPath;
}

/** What the apply of a release does to one object. */
export interface ContentChange {
  /** The object's name within the release, such as `Service/shop/web`. */
  object: string;
  /** `repair` undoes drift. `drop` makes the object an orphan. `leave` does not touch it, and `detail` says why.
   * With `version`, `object` is `chart`, `app` or a container's image, and `detail` has the old version and the new.
   */
  change: 'version' | 'create' | 'update' | 'repair' | 'drop' | 'move' | 'leave' | 'hook';
  detail?: string;
}

/** Compares versions by what they are of, such as a chart or a container. */
export const changedVersions = (old: Map<string, string>, now: Map<string, string>): ContentChange[] =>
  [...now].flatMap(([object, version]) =>
    old.has(object) && old.get(object) !== version
      ? { object, change: 'version' as const, detail: `${old.get(object)} -> ${version}` }
      : [],
  );

/** The things, edges and problems that a provider derives from its items. */
export interface Expansion<Spec> {
  things: Thing<Spec>[];
  /** Graph nodes that only carry edges, such as a sync wave. No other installation may use the same key. */
  groups?: { key: string; name: string; edges: Edge[] }[];
  /**
   * Extra deletion order among recorded things, seen in their live state. A hint never holds an orphan, and may lead
   * through unrecorded keys.
   */
  hints?: { from: string; to: string; why: string; inferred?: Edge['inferred'] }[];
  /**
   * The clusters that the items and records refer to. `isDefault` marks the one that is used when no context is named.
   * It is listed even if nothing is in it, as `isUnused`.
   */
  clusters?: { id: string; description: string; isDefault: boolean; isUnused?: true; defaults?: Defaults }[];
  problems?: Problem[];
  notes?: string[];
}

/** What a provider knows about a real thing, to be recorded in the inventory. */
export interface Found {
  /** What the provider needs to find the thing again. It is stored unencrypted, so it must have no secret values. */
  handle?: Json;
  uid?: string;
  /** From the apply of a member: it may not be ready, so its head has to wait for it. */
  unready?: boolean;
  /** The thing existed before and is used without being owned, so it is never deleted. */
  borrowed?: boolean;
}

/** One installation's record of a thing. */
export interface Claim {
  key: string;
  installation: string;
  item: string;
  /** The claiming thing is an orphan that the current run will delete. */
  due: boolean;
  /** A due orphan whose turn comes after the asking step's: `behind` it in the graph, or just in a `later` wave. */
  comes?: 'behind' | 'later';
  /** The claiming thing is an orphan that the current run holds. */
  held?: boolean;
  /** The claiming thing is an orphan that the current run will abandon. */
  abandoning: boolean;

  /** The `key`, `uid` and `handle` in the claiming thing's record. */
  claimant?: string;
  uid?: string;
  handle?: Json;
}

/** The context and the default namespace that a run used, by the context that items name, or '' for those that name none. */
export type Defaults = Record<string, { context: string; namespace: string }>;
