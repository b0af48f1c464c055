// What providers are asked, before a run changes anything, about the things that it will apply.
import type { Json, ThingRecord } from '../core/index.js';
import type { Thing } from './expansion.js';

export interface PlannedApply<Spec> {
  key: string;
  name: string;
  spec: Spec;
  /** From the thing's record, or from the observation of a thing that is adopted. */
  handle?: Json;
  uid?: string;
  /** The thing did not exist when it was observed. */
  isNew: boolean;
}

export interface PreflightContext {
  /** A person will read the plan, so check everything. Otherwise a sample of the new things is enough. */
  thorough: boolean;
  /** The plan shows diffs, so an answer's `trial` is of use. */
  showsDiffs?: boolean;
  /** The arguments of `--replace`. */
  replace: string[];
  /** The run returns to an earlier revision. */
  isRollback: boolean;
  /** The keys of all things that the run creates or updates, of every type. */
  changing: ReadonlySet<string>;
  /** Returns the keys of the things that are applied after a changing thing for which `isCause` is true. */
  following(isCause: (key: string) => boolean): ReadonlySet<string>;
  /** The records that are no longer declared, apart from those that will be left in place for good. */
  orphans: ThingRecord[];
  /** An item's `deleteFirst` names an orphan, so the target will differ from now when the applies begin. */
  deletesFirst: boolean;
  specsOf(records: ThingRecord[]): Promise<Json[]>;
}

/** What applying one thing would do. The engine adds the thing's name to the texts, and masks its secrets. */
export interface Preflight {
  key: string;
  /** The apply is certain to fail, so the run is refused. */
  refusal?: string;
  /** The refusal is about the values in the spec, and not about the thing's name, kind or place. */
  isAboutContent?: boolean;
  /** The apply would fail now, but an earlier step of the run may change that. */
  warning?: string;
  /** What the apply will do besides the usual. Unlike a warning, the plan shows it for a member too. */
  note?: string;
  /** What the apply will delete and create again: the thing itself. */
  replace?: { name: string; losesData?: string }[];
  /** The keys that the plan has consent to replace. The step gets them as `mayReplace`. */
  mayReplace?: string[];
  /** The data that the apply would destroy, and can give up instead. It is retired if the run has a grace period. */
  letsGo?: (Thing<unknown> & { type: string })[];
  /** What the preflight has read of the thing. The provider's `diff` gets it, and need not read it again. */
  trial?: unknown;
  /** The orphans that have to be gone before the apply, by key. */
  deleteFirst?: { key: string; why: string }[];
}
