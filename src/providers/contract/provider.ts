import type { z } from 'zod';
import type { Json, JsonObject } from '../../model/core/index.js';
import type { Claim, ExpandContext, Expansion, FlatItem, Found } from '../../model/input/index.js';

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

export type Providers = ReadonlyMap<string, Provider>;
