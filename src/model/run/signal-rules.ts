import { listNames, pickByName } from '../core/index.js';
import type { Phase } from '../plan/index.js';
import type { SignalName, SignalPayload } from './signals.js';
import { reportedState, type State } from './state.js';
import { rollbackObjection } from './transition.js';

export interface Signal {
  name: SignalName;
  payload: SignalPayload;
}

export interface StuckStep {
  node: number;
  name: string;
  /** Set for a step that is not stuck yet, but has been waiting for a long time in this phase. */
  waitingIn?: Phase;
}

const STOPPING = { cancel: 'cancelled', supersede: 'superseded', 'roll-back': 'rolled-back' } as const;

/**
 * Returns why the signal does not apply in this state, or undefined if it does. `stuck` is undefined while the run has
 * not loaded its steps, as after it has continued as new.
 */
export function objectionTo(
  { name, payload }: Signal,
  state: State,
  stuck: StuckStep[] | undefined,
): string | undefined {
  if (state.name === 'finishing' || state.name === 'ended') return 'the run has ended';
  if (state.stop) return `the run is about to be ${STOPPING[state.stop.kind]}`;
  if (name === 'approve') return approvalObjection(state, payload);
  if (name === 'rollback') return rollbackObjection(state);
  // The signal is checked again when the run acts on it, and the steps are loaded by then.
  if (!stuck && (state.name === 'deleting' || state.name === 'stuck')) return undefined;
  return stuckObjection(stuck ?? [], payload);
}

/**
 * Returns the steps that a `resume` or `skip` names, and the names that match none. Without names it means all stuck
 * steps, or the waiting ones if none is stuck.
 */
export function pickStuck<Step extends Omit<StuckStep, 'node'>>(
  stuck: Step[],
  { items }: SignalPayload,
): { picked: Step[]; unknown: string[] } {
  if (items?.length) return pickByName(stuck, ({ name }) => name, items);
  const stopped = stuck.filter(({ waitingIn }) => !waitingIn);
  return { picked: stopped.length > 0 ? stopped : stuck, unknown: [] };
}

/** Returns why a `resume` or `skip` does not apply to these stuck steps, or undefined if it does. */
export function stuckObjection(stuck: Omit<StuckStep, 'node'>[], payload: SignalPayload): string | undefined {
  const { picked, unknown } = pickStuck(stuck, payload);
  if (unknown.length > 0) return `${listNames(unknown)} ${unknown.length === 1 ? 'is' : 'are'} not stuck`;
  if (picked.length === 0) return 'nothing is stuck';
  const spec = payload.spec ?? payload.packedSpec;
  if ((spec ?? payload.finalizer) && picked.some(({ waitingIn }) => waitingIn === 'apply')) {
    return 'a corrected spec or a finalizer is only for a deletion; cancel the run and apply the corrected file';
  }
  if (picked.length === 1) return undefined;
  if (spec) return 'a corrected spec needs "items" to name one item';
  return payload.finalizer && !payload.items?.length
    ? 'a finalizer needs "items" to name those that lose it'
    : undefined;
}

function approvalObjection(state: State, { planId }: SignalPayload): string | undefined {
  if (state.name !== 'awaiting-approval') return `the run is ${reportedState(state)}, not awaiting approval`;
  return planId === undefined || planId === state.planId ? undefined : `the plan is ${state.planId}, not ${planId}`;
}
