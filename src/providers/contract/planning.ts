import type { Claim, ExpandContext } from '../../model/input/index.js';

export interface ForecastContext extends ExpandContext {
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
