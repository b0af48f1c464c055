import type { z } from 'zod';
import type { Edge } from '../../model/edge.js';
import type { FlatItem } from '../../model/flat-item.js';
import type { ItemRecord, OnOrphan } from '../../model/item.js';
import type { Json, JsonObject, JsonPath } from '../../model/json.js';
import type { Problem } from '../../model/problem.js';

/**
 * A type of item. `Spec` is what the file has under the type's key. `ThingSpec` is what is recorded for one real
 * thing, and differs only where `expand` makes several things of one item.
 */
export interface Provider<Spec = unknown, ThingSpec = Spec> {
  /** The item's type key in the file. */
  type: string;
  /** Checked before imports are substituted. Its output must be JSON. */
  schema: z.ZodType<Spec>;
  /** Steps take milliseconds, so they run in batches. Left out, each step gets an activity of its own. */
  quick?: boolean;
  /** Why this worker will not act on such items. Where set, a run that has any is refused. */
  refusal?: string;

  /** Creates or updates the thing. Runs at least once, so it must be safe to repeat. Returning nothing means ready. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a provider with nothing to report just returns
  apply(step: Step<ThingSpec>): Promise<Applied | void>;
  /** Called after `apply` answered `pending`, again and again until it does not. Left out, `apply` is. */
  awaitReady?(step: Step<ThingSpec>): Promise<Applied>;
  /** Called again and again while it answers `pending`. Deleting what is absent answers `gone`. */
  delete(step: Step<ThingSpec>): Promise<Deleted>;

  /** Names the real thing. Left out, that is the item's `id`, else its installation and path. */
  identity?(spec: Spec): string;
  /** In place of `identity`: turns all items of this type into things, with the edges that can be inferred. */
  expand?(items: FlatItem<Spec>[], context: ExpandContext): Promise<Expansion<ThingSpec>>;
  /** Looks at the real things when planning, and answers in the same order. Left out, the inventory is believed. */
  observe?(things: Subject<ThingSpec>[]): Promise<Observation[]>;
  /** What an apply would change, as a unified diff without secret values. Changes nothing. */
  diff?(thing: Subject<ThingSpec>): Promise<string | undefined>;
  /** Finds the things that another tool manages, for `coppice import`. */
  discover?(source: JsonObject, context: ExpandContext): Promise<Expansion<ThingSpec>>;
  /** What `delete` acts on. An orphan whose footprint equals a declared item's is not deleted. */
  footprint?(spec: ThingSpec): Json;
  /** What the thing turned out to refer to when it was applied. Such an orphan is held for as long as the thing stays. */
  uses?(handle: Json): Use[];
  /** The part of a spec that installations must agree on to share the thing. Left out, all of it. */
  essence?(spec: ThingSpec): Json;
  /** Values that are masked in every reason and error. Imported values always are. */
  secrets?(spec: ThingSpec): string[];
  /** With `expand`: the fields of a recorded spec that `resume` may correct. Without it, `schema` decides. */
  corrections?: z.ZodType<Partial<ThingSpec>>;
  /** Releases connections and child processes when the worker stops. */
  close?(): Promise<void>;
}

export function defineProvider<Spec, ThingSpec = Spec>(provider: Provider<Spec, ThingSpec>): Provider<Spec, ThingSpec> {
  return provider;
}

/** An error that trying again cannot mend. Any other error is retried. */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** By name, since a user's provider may import another copy of this package. */
export const isPermanent = (error: unknown): boolean =>
  error instanceof PermanentError || (error as Error)?.name === 'PermanentError';

export interface Subject<Spec> {
  key: string;
  name: string;
  /** In a step, imports are substituted. A deletion gets the spec and the values of the last apply. */
  spec: Spec;
  /** From the last apply or `save`. Absent where only the intent to create was recorded. */
  handle?: Json;
  uid?: string;
}

export interface Step<Spec> extends Subject<Spec> {
  installation: string;
  /** The same for all steps of one run, those of its rollback included. */
  runId: string;
  isRollback: boolean;
  /** Aborted at the attempt's deadline, and when the worker stops or loses the thing. Stop acting at once. */
  signal: AbortSignal;
  /** The attempt's deadline, in milliseconds since the epoch. */
  deadline: number;
  /** Calls `listener` now and whenever the worker's hold on the thing is extended, with the time when it lapses. */
  onHold(listener: (until: number) => void): void;
  /** False under `--no-wait`. */
  wait: boolean;
  /** The thing may be taken over if it exists: `--adopt` was given, or another installation shares it. */
  adopt: boolean;
  /** `--adopt` itself was given. Only that allows taking over more than the thing, or one that was borrowed. */
  adoptRequested: boolean;
  /** An earlier step on this thing started and did not finish. */
  dirty: boolean;
  /** Something imports from this item's output. */
  exported: boolean;
  /** The keys that the last apply or `save` reported as inside this thing. */
  covers: string[];
  /** A finalizer that a person has asked to remove, with `resume`. */
  finalizer?: string;
  /** Records these before returning, for what must not be lost if the attempt dies. */
  save(found: Pick<Found, 'handle' | 'uid' | 'covers'>): Promise<void>;
  /** The claims on these keys, direct or through `covers`, other than this item's own. */
  claims(keys: string[]): Promise<Claim[]>;
  /** In an apply: the installation's declared and held items that refer to these keys, which this thing covers. */
  users(keys: string[]): Promise<(Use & { item: string })[]>;
}

export interface Use {
  /** The key of what is referred to. */
  to: string;
  why: string;
}

export interface Claim {
  key: string;
  installation: string;
  item: string;
  /** The claim is an orphan's of this run, and due for deletion. */
  due: boolean;
  /** The claim is an orphan's of this run that is to be left in place. */
  abandoning: boolean;
  /** What the item has recorded of itself. */
  uid?: string;
  handle?: Json;
}

export interface Found {
  /** Stored in clear: no secret values. */
  handle?: Json;
  uid?: string;
  covers?: string[];
  /** It existed already and is only used, so it will never be deleted. */
  borrowed?: boolean;
}

export interface Applied extends Found {
  /** What it is still waiting for. */
  pending?: string;
  output?: Json;
  /** The thing was already as declared. */
  unchanged?: boolean;
}

export type Deleted =
  | 'gone'
  /** Deletion is under way; the text names what it waits for. */
  | { pending: string }
  /** Deleting it now would do harm. It stays in the inventory and holds what it needs. */
  | { held: string }
  /** It is to stay, or cannot be deleted. It leaves the inventory. */
  | { abandoned: string };

export interface Observation extends Found {
  /**
   * `current`: untouched since the last apply, so an unchanged spec needs no step. `drifted`: known to have been changed
   * since, so the plan shows an update. `unknown`: could not look.
   */
  state: 'absent' | 'present' | 'drifted' | 'current' | 'unknown';
}

export interface ExpandContext {
  installation: string;
  /** `-n` and `--context`. */
  namespace?: string;
  context?: string;
  /** For `plan --from`: no server may be asked. */
  offline: boolean;
  /** The installation's inventory, of all types, by key. */
  recorded: ReadonlyMap<string, ItemRecord>;
  /** The recorded specs of these records, in order. */
  specsOf(records: ItemRecord[]): Promise<Json[]>;
}

export interface Thing<Spec> extends Found {
  /** Unique among all types, so it starts with the type. The same key with the same spec twice is one thing. */
  key: string;
  name: string;
  /** The path of the item that it is part of, whose edges and settings it takes. Left out, it stands alone. */
  item?: string;
  spec: Spec;
  at?: JsonPath;
  /** An edge to a key that only a record `covers` leads to that record; an inferred one that leads nowhere is dropped. */
  edges?: Edge[];
  /** Wins over the item's. `note` says why. */
  onOrphan?: OnOrphan;
  note?: string;
  /** Stored in clear: no secret values. */
  facts?: JsonObject;
  /** Where its output sits in the output of an item that has several things, as in `['Service', 'web']`. */
  outputAt?: JsonPath;
}

export interface Expansion<Spec> {
  things: Thing<Spec>[];
  /** Nodes that stand for no real thing. Their keys must be unique to the installation. */
  groups?: { key: string; name: string; edges: Edge[] }[];
  /** Further order among recorded things, from what is live now. It holds nothing; other keys only pass order on. */
  hints?: { from: string; to: string; why: string }[];
  /** The clusters that the items and records speak of. `isDefault`: reached without naming a context. */
  clusters?: { id: string; description: string; isDefault: boolean }[];
  problems?: Problem[];
  notes?: string[];
}
