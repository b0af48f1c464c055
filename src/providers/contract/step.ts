import type { Json } from '../../model/core/index.js';
import type { Claim, Found } from '../../model/input/index.js';

/** One thing, as a provider sees it. */
export interface Subject<Spec> {
  key: string;
  name: string;
  /** In a step, imports are substituted. A deletion gets the spec and the imported values of the last apply. */
  spec: Spec;
  /** From the last apply or `save`. Absent if only the intent to create the thing was recorded. */
  handle?: Json;
  uid?: string;
  /** For `observe`: the keys of the installation's things, such as releases, that so far claim it as their own part. */
  partOf?: string[];
}

/** What every apply and delete needs: the thing, and when to stop acting on it. */
export interface CoreStep<Spec> extends Subject<Spec> {
  installation: string;
  /** Aborted at the attempt's deadline, and when the worker stops or loses its lock on the thing. Stop at once. */
  signal: AbortSignal;
  /** The attempt's deadline, in milliseconds since the epoch. */
  deadline: number;
  /** Calls `listener` now and whenever the worker's lock on the thing is renewed, with the time when it expires. */
  onLock(listener: (until: number) => void): void;
  /** After a `pending` answer, has the provider polled again at once. For a provider that watches its target. */
  wake?(): void;
  /** @deprecated The former name of `onLock`. */
  onHold(listener: (until: number) => void): void;
}

/** What the user asked of this step. */
export interface StepOptions {
  /** False under `--no-wait`. */
  wait: boolean;
  /** Another item imports from this item's output. */
  exported: boolean;
  /** A finalizer that a person has asked to remove, with `resume`. */
  finalizer?: string;
  /** The keys that this apply may delete and create again, if it cannot update them. See `Preflight.mayReplace`. */
  mayReplace?: string[];
  /** This deletion comes before the applies, so the installation's other things still have their old specs. */
  beforeApplies?: boolean;
}

/** For things that may exist already, or belong to someone else. */
export interface OwnershipAccess {
  /** The thing may be taken over if it exists: `--adopt` was given, or it is new here and another installation has made it. */
  adopt: boolean;
  /** An earlier step on this thing started and did not finish. */
  dirty: boolean;
  /** Writes these fields to the thing's record at once, so that they survive a crash of this attempt. */
  save(found: Pick<Found, 'handle' | 'uid' | 'covers'>): Promise<void>;
  /** The claims on these keys, direct or through `covers`, other than this thing's own. */
  claims(keys: string[]): Promise<Claim[]>;
}

/** For things that contain other things, as a Helm release contains objects. */
export interface ContentsAccess {
  /** The keys of the contents, as the last apply or `save` reported them. */
  covers: string[];
  /** In an apply: the installation's declared and held things that refer to these keys of the contents. */
  users(keys: string[]): Promise<(Use & { item: string })[]>;
  /** `--adopt` itself was given. Only that allows taking over existing contents, or a thing that was borrowed. */
  adoptRequested: boolean;
  /** The same for all steps of one run, so that its rollback can give back the contents that the run adopted. */
  runId: string;
  isRollback: boolean;
  /** In a rollback: the ids of the runs that it undoes. */
  undoing?: string[];
}

/** The step of a single thing that can be observed and adopted, such as a Kubernetes object. */
export interface Step<Spec> extends CoreStep<Spec>, StepOptions, OwnershipAccess {}

/** The step of a thing that contains other things. It is the largest step, and the one that the engine builds. */
export interface CompositeStep<Spec> extends Step<Spec>, ContentsAccess {}

export interface Use {
  /** The key of the thing that is referred to. */
  to: string;
  why: string;
}
