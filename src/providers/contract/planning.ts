// What providers are asked about orphans while a run is planned.
import type { DeclaredThing, ThingRecord } from '../../model/core/index.js';
import type { Claim, ExpandContext, Expansion, Thing } from '../../model/input/index.js';

export interface DetachRequest {
  /** The keys that things no longer contain. Some of these may not exist, or may belong to someone else by now. */
  dropped: { from: DeclaredThing; keys: string[] }[];
  /** The records that are no longer declared. */
  orphans: ThingRecord[];
  /** In a rollback: the ids of the runs that it undoes. What they adopted is left in place. */
  undoing?: string[];
}

export interface Detached {
  /** The dropped contents that exist, each as a thing of its own type. Their names are relative to `droppedBy`. */
  things: (Thing<unknown> & { type: string; droppedBy: string })[];
  /** The order among the orphans and these things that follows from the contents of all recorded things. */
  hints: NonNullable<Expansion<unknown>['hints']>;
  notes?: string[];
}

export interface ForecastContext extends ExpandContext, Pick<DetachRequest, 'undoing'> {
  /** The claims on these keys as they will be once the run has applied everything. Leaves out those of `ownKey`. */
  claims(keys: string[], ownKey: string): Promise<Claim[]>;
}

/** What deleting one orphan would do. */
export interface Forecast {
  key: string;
  /** Why the orphan must not be deleted. The plan holds it. */
  held?: string;
  /** The data that the deletion destroys. */
  losesData?: string;
}
