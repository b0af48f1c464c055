import type { DeclaredThing, ThingRecord } from '../../model/core/index.js';
import { type Cause, hasBase } from '../../model/core/index.js';
import type { Outcome } from '../../model/plan/index.js';
import type { EventType, InventoryChange, RunRef, StoredPlan } from '../../model/run/index.js';
import type { Applied, Provider, Step } from '../../providers/contract/index.js';
import type { Db, StepState } from '../../store/index.js';
import type { Runtime } from '../runtime.js';

export interface Work {
  runtime: Runtime;
  run: RunRef;
  plan: StoredPlan;
  /** When the activity began, or last waited for a target. What was read of a target before that is too old. */
  since?: number;
}

/** A step whose intent is recorded, and for which a provider is to be called. */
export interface Operation {
  node: number;
  record: ThingRecord;
  /** The record before the intent, to go back to if the provider is not called after all. */
  before: ThingRecord | undefined;
  adopt: boolean;
  /**
   * Another installation claims the thing too. It may release its claim on seeing this one, so this record stays even
   * if the step never starts.
   */
  isShared?: boolean;
  /** The provider has been called already and answered `pending`. */
  underWay: boolean;
}

/** The result of one attempt: the provider's answer, or a decision that the claims alone have made. */
export interface Verdict {
  outcome: Outcome | 'error';
  reason?: string;
  cause?: Cause;
  /** An error that trying again cannot mend. */
  permanent?: boolean;
  /** The attempt ran out of time while the target was still at work. */
  watch?: true;
  answer?: Applied;
}

export interface Beginning {
  operations: Operation[];
  /** The steps that the inventory alone decides. */
  decided: Map<number, Verdict>;
}

/** What differs between applying and deleting. */
export interface PhaseRules {
  keyOf(plan: StoredPlan, node: number): string;
  /** Checks the claims and records the intent. */
  begin(work: Work, tx: Db, nodes: number[], known: Map<number, StepState>): Promise<Beginning>;
  call(provider: Provider, step: Step<unknown>, underWay: boolean): Promise<Verdict>;
  /** Records what has become of the things. */
  end(work: Work, tx: Db, ended: { operation: Operation; verdict: Verdict; state: StepState }[]): Promise<void>;
}

/** Appends one event for all these records. Does nothing if there are none. */
export async function logItems(
  { runtime, run }: Work,
  tx: Db,
  type: EventType,
  records: ThingRecord[],
  change?: InventoryChange,
): Promise<void> {
  if (records.length === 0) return;
  // A head and its base have one name. The base tells that the unit is gone, and the head tells all else.
  const tells = (record: ThingRecord): boolean =>
    type === 'items.deleted' ? !hasBase(record) : record.role !== 'base';
  const items = records.filter(tells).map(({ name }) => name);
  await runtime.store.append(tx, {
    type: items.length > 0 ? type : 'items.recorded',
    installation: run.installation,
    workflowId: run.workflowId,
    items,
    change,
  });
}

export const keysOf = (items: DeclaredThing[]): string[] => items.map(({ key }) => key);
