import type { Cause, Json } from '../../model/core/index.js';
import type { Found } from '../../model/input/index.js';

export interface Applied extends Found {
  /** What the thing still waits for, if it is not ready. */
  pending?: string;
  output?: Json;
  /** The thing was already as declared. */
  unchanged?: boolean;
  /** From a base: its unit has other members than were planned, so the run has to plan again. */
  replan?: true;
}

export type Deleted =
  | 'gone'
  /** The deletion is under way. The text says what it waits for. */
  | { pending: string; cause?: Cause }
  /** Deleting the thing now would do harm. It stays in the inventory, and so do the orphans that it depends on. */
  | { held: string; cause?: Cause }
  /** The thing is to stay, or cannot be deleted. It leaves the inventory. */
  | { abandoned: string; cause?: Cause };

export interface Observation extends Found {
  /**
   * `current`: untouched since the last apply, so an unchanged spec needs no step. `drifted`: changed since then, so
   * the plan shows an update. `changed`: the spec is the same, and what it stands for is not. `present`: exists, and may
   * have changed. `unknown`: could not be read.
   */
  state: 'absent' | 'present' | 'drifted' | 'changed' | 'current' | 'unknown';

  /** Why the thing could not be read. A plan then lists it as unread, and not as unchanged. */
  reason?: string;
  /** The thing exists, and shows no sign that Coppice has made it. A claim on its key alone then gives no right to it. */
  isForeign?: true;
  /** Why the recorded thing is someone else's by now. Applying it again needs `--adopt`. */
  lost?: string;
  /** What the plan should say of the thing. */
  note?: string;
}
