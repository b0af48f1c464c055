import type { HookProgress } from '../../../kube/index.js';
import type { Json } from '../../../model/core/index.js';

/** What the inventory records about a hook set. */
export type HookSetHandle = {
  /** The set has run to its end once, so its next run is no install. */
  installed?: true;
  /** The latest run. `id` is a digest of what it ran for. */
  run?: { id: string; progress: HookProgress; finished?: true };
};

export const setHandleIn = (handle: Json | undefined): HookSetHandle => (handle ?? {}) as HookSetHandle;
