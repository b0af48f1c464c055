import type { Phase } from '../plan/index.js';
import type { Admitted } from './activities.js';
import type { PassRef, PassRequest } from './pass.js';
import type { RunReport, SignalReport } from './report.js';
import type { Signal } from './signal-rules.js';
import { isWorking, type StateNamed, type Working } from './state.js';

/**
 * A run's state in the form in which it continues as new. Runs in flight keep this shape across upgrades, so a field is
 * only ever added. `State` itself is never stored, and can change freely.
 */
export interface CarriedState {
  next: PassRequest;
  pass?: PassRef;
  phase: Phase;
  /** The state's `needsFinish`. */
  hasOldEdges: boolean;
  /** The state's `beforeApplies`. */
  beforeApplies?: { needsFinish: boolean };
}

/** The input with which a run continues as new. The outcomes of its steps are in the store. */
export interface Carried extends Admitted, CarriedState {
  inbox: Signal[];
  signals: SignalReport[];
  /** The last status, which queries get until the run has read its steps' outcomes again. */
  shown: RunReport;
}

/** The states from which a run continues as new. */
export type Resumable = Working | StateNamed<'awaiting-approval'>;

export function carryState(state: Resumable): CarriedState {
  return {
    next: state.request,
    pass: isWorking(state) ? state.pass : undefined,
    phase: state.name === 'deleting' || state.name === 'stuck' ? 'delete' : 'apply',
    hasOldEdges: state.name === 'applying' && state.needsFinish,
    beforeApplies: 'beforeApplies' in state ? state.beforeApplies : undefined,
  };
}

/** `report` is the one that the run carried beside its state. */
export function restoreState(carried: CarriedState, report: Pick<RunReport, 'state' | 'planId'>): Resumable {
  const { next: request, pass, phase, hasOldEdges, beforeApplies } = carried;
  if (!pass) return { name: 'awaiting-approval', request, planId: report.planId };
  if (phase === 'apply') return { name: 'applying', request, pass, needsFinish: hasOldEdges };
  return { name: report.state === 'stuck' ? 'stuck' : 'deleting', request, pass, beforeApplies };
}
