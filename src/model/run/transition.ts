import { FIRST_PASS, type PassRef, type PassRequest, purposeOf } from './pass.js';
import { type Ending, isWorking, type State, type Stop } from './state.js';

/** What can happen to a run. */
export type RunEvent =
  | { type: 'admitted'; hasLease: boolean }
  | { type: 'lease-taken' }
  | { type: 'approval-needed'; planId: string }
  | { type: 'approved' }
  | { type: 'plan-committed'; pass: PassRef; needsFinish: boolean; deletesFirst?: boolean }
  | { type: 'applies-done' }
  | { type: 'replan-needed' }
  | { type: 'apply-failed'; reason: string }
  /** Every deletion that is left is stuck, or blocked by one that is. */
  | { type: 'got-stuck' }
  | { type: 'unstuck' }
  | { type: 'deletions-done' }
  | { type: 'stop-requested'; stop: Stop }
  /** No step is in flight any more, so the requested stop takes effect. */
  | { type: 'stopped' }
  | { type: 'lease-lost'; reason: string }
  | { type: 'follow-up-needed' }
  /** An activity has recorded the run's outcome, or has found that there is nothing to record. */
  | { type: 'outcome-recorded' };

/** Returns the run's next state. Throws if the event cannot happen in this state, which is a bug in the caller. */
export function transition(state: State, event: RunEvent): State {
  if (event.type === 'stop-requested') return withStop(state, event.stop);
  if (event.type === 'stopped' && state.stop) return stopped(state, state.stop) ?? impossible(state, event);
  const next = advance(state, event) ?? impossible(state, event);
  return state.stop ? { ...next, stop: state.stop } : next;
}

function advance(state: State, event: RunEvent): State | undefined {
  if (event.type === 'lease-lost') return finishing(state, { state: 'superseded', reason: event.reason });
  switch (state.name) {
    case 'admitting':
      if (event.type === 'admitted') return event.hasLease ? planning(FIRST_PASS) : { name: 'queued' };
      return event.type === 'outcome-recorded' ? { name: 'ended' } : undefined;
    case 'queued':
      return event.type === 'lease-taken' ? planning(FIRST_PASS) : undefined;
    case 'planning': {
      const { request } = state;
      if (event.type === 'approval-needed') return { name: 'awaiting-approval', request, planId: event.planId };
      if (event.type === 'plan-committed') {
        const { pass, needsFinish } = event;
        if (event.deletesFirst) return { name: 'deleting', request, pass, beforeApplies: { needsFinish } };
        return { name: 'applying', request, pass, needsFinish };
      }
      return event.type === 'outcome-recorded' ? { name: 'ended' } : undefined;
    }
    case 'awaiting-approval':
      return event.type === 'approved' ? planning({ ...state.request, approved: state.planId }) : undefined;
    case 'applying': {
      const { request, pass } = state;
      if (event.type === 'applies-done') return { name: 'deleting', request, pass };
      if (event.type === 'replan-needed') return planning(replanOf(request));
      return event.type === 'apply-failed' ? finishing(state, { state: 'failed', reason: event.reason }) : undefined;
    }
    case 'deleting':
    case 'stuck':
      if (event.type === 'got-stuck') return { ...state, name: 'stuck' };
      if (event.type === 'unstuck') return { ...state, name: 'deleting' };
      if (!state.beforeApplies) {
        return event.type === 'deletions-done' ? finishing(state, { state: 'succeeded' }) : undefined;
      }
      if (event.type === 'apply-failed') return finishing(state, { state: 'failed', reason: event.reason });
      if (event.type !== 'deletions-done') return undefined;
      return { name: 'applying', request: state.request, pass: state.pass, ...state.beforeApplies };
    case 'finishing':
      if (event.type === 'follow-up-needed') return planning({ kind: 'follow-up', number: state.passes + 1 });
      return event.type === 'outcome-recorded' ? { name: 'ended' } : undefined;
    case 'ended':
      return undefined;
  }
}

/** A cancel replaces any other stop. Otherwise the first request wins. */
function withStop(state: State, stop: Stop): State {
  return state.stop && stop.kind !== 'cancel' ? state : { ...state, stop };
}

function stopped(state: State, stop: Stop): State | undefined {
  if (stop.kind === 'roll-back') {
    if (rollbackObjection(state)) return undefined;
    const rollback = { requested: stop.requested, reason: stop.reason };
    return planning({ kind: 'rollback', number: committedPasses(state) + 1, rollback });
  }
  // Before admission the store knows nothing of the run, so there is no outcome to record.
  if (state.name === 'admitting') return { name: 'ended' };
  return finishing(
    state,
    stop.kind === 'cancel' ? { state: 'cancelled' } : { state: 'superseded', reason: stop.reason },
  );
}

/** Returns why the run cannot roll back from this state, or undefined if it can. */
export function rollbackObjection(state: State): string | undefined {
  if (state.name === 'finishing' || state.name === 'ended') return 'the run has ended';
  const purpose = 'request' in state ? purposeOf(state.request) : 'update';
  if (purpose === 'rollback') return 'the run is rolling back already';
  if (purpose === 'follow-up') return 'the update is done; roll back once the run has ended';
  return committedPasses(state) > 0 ? undefined : 'the run has changed nothing yet; cancel it instead';
}

const planning = (request: PassRequest): State => ({ name: 'planning', request });

function replanOf(request: PassRequest): PassRequest {
  const { number, rollback } = request;
  return { kind: 'replan', number: number + 1, continues: purposeOf(request), ...(rollback && { rollback }) };
}

function finishing(state: State, ending: Ending): State | undefined {
  if (state.name !== 'queued' && !('request' in state)) return undefined;
  const applied = (state.name === 'deleting' || state.name === 'stuck') && !state.beforeApplies;
  return { name: 'finishing', ending, applied, passes: committedPasses(state) };
}

function committedPasses(state: State): number {
  if (isWorking(state)) return state.pass.number;
  return 'request' in state ? state.request.number - 1 : 0;
}

function impossible(state: State, event: RunEvent): never {
  throw new Error(`The event ${event.type} cannot happen to a run that is ${state.name}. This is a bug in Coppice.`);
}
