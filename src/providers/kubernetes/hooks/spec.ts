import type { HookPhase, HookProgress, KubeObject, Target } from '../../../kube/index.js';
import type { Json } from '../../../model/core/index.js';

export const HOOKS_TYPE = 'kubernetes-hooks';

/** When a set runs: before an item's objects are applied, in one of their sync waves, after them, or around removal. */
export type Moment = 'pre-apply' | 'sync' | 'post-apply' | 'pre-delete' | 'post-delete';

export const isDeleteMoment = (moment: Moment): moment is 'pre-delete' | 'post-delete' => moment.endsWith('-delete');

/** The hooks of one item that run at one moment. In the graph and the inventory they are one thing. */
export type HookSetSpec = Target & {
  moment: Moment;
  /** Their namespaces are resolved. */
  hooks: KubeObject[];
  /** The item's objects existed before these hooks did, so its first run with hooks is an upgrade and not an install. */
  existed: boolean;
  /** For apply hooks: changes whenever the item does, which makes them run again. */
  trigger?: string[];

  /** For delete hooks: they are skipped if `any` or `all` of these objects stay, as when the item was only renamed. */
  skipIfStaying?: { which: 'any' | 'all'; keys: string[] };
};

/** What the inventory records about a hook set. */
export type HookSetHandle = {
  /** The set has run to its end once, so its next run is no install. */
  installed?: true;
  /** The latest run. `id` is a digest of what it ran for. */
  run?: { id: string; progress: HookProgress; finished?: true };
};

export const setHandleIn = (handle: Json | undefined): HookSetHandle => (handle ?? {}) as HookSetHandle;

/** Which of a set's apply hooks its next run is for. */
export function phaseOf(
  { spec: { moment, existed }, isRollback }: { spec: HookSetSpec; isRollback: boolean },
  { installed }: HookSetHandle,
): HookPhase {
  if (moment === 'sync') return moment;
  const side = moment === 'pre-apply' ? 'pre' : 'post';
  // A rollback that finds no record of the set is bringing back an item that the run had removed.
  if (isRollback) return installed ? `${side}-rollback` : `${side}-install`;
  return installed || existed ? `${side}-upgrade` : `${side}-install`;
}
