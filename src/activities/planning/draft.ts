import {
  type Goal,
  type GuardFacts,
  type OldOrder,
  type Planned,
  type PlannerInput,
  plan,
} from '../../model/plan/index.js';
import type { Background, InstallationState, PassKind, RunReport, StoredPlan } from '../../model/run/index.js';
import type { Providers } from '../../providers/contract/index.js';
import type { Snapshot, Store } from '../../store/index.js';
import { hashText } from '../../support/index.js';
import type { Input } from './input.js';

/** A plan that has not been committed to the store. */
export interface Draft {
  kind: PassKind;
  options: StoredPlan['options'];
  snapshot: Snapshot;
  goal: Goal;
  planned: Planned;
  report: RunReport;
  /** Returns why the deletions need approval, or undefined. */
  guard(facts: Omit<GuardFacts, 'deleting' | 'inventory' | 'marked'>): string | undefined;
  /** A commit writes this as the installation's state. */
  state: Omit<InstallationState, 'generation' | 'oldOrders'>;
  unapproved?: StoredPlan['unapproved'];
  /** By the key of an orphan, a finalizer that a person has asked to remove before this plan was made. */
  finalizers?: ReadonlyMap<string, string>;
  /** By the key of a thing, the keys that its step may replace. */
  mayReplace?: ReadonlyMap<string, string[]>;
  /** The names of the things that were retired before an earlier pass of the run. */
  expiring?: string[];
  /** For a replan: the background of the pass that it continues. */
  background?: Background;
  /** For a run with `only`: the whole input, which a commit makes that of its revision. */
  input?: Input;
}

/** The same for two inputs that declare the same things, however they are written. */
export function hashOfGoal({ goal }: Draft): string {
  const lines = goal.items.map(({ key, spec, onOrphan, edges }) =>
    [key, spec, onOrphan, edges.map(({ to }) => to).sort()].join(),
  );
  return hashText(lines.sort().join('\n'));
}

export async function readOldOrders(store: Store, { oldOrders }: InstallationState): Promise<OldOrder[]> {
  return oldOrders ? store.blobs.get(store.db, oldOrders) : [];
}

export function planFor(
  providers: Providers,
  snapshot: Snapshot,
  oldOrders: OldOrder[],
  goal: Goal,
  more: Partial<PlannerInput> = {},
): Planned {
  return plan({
    ...goal,
    ...more,
    generation: snapshot.state.generation + 1,
    recorded: snapshot.records,
    oldOrders,
    declared: goal.items,
    isQuick: (type) => providers.get(type)?.quick === true,
  });
}
