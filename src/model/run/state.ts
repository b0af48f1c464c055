import type { PassRef, PassRequest } from './pass.js';
import type { RunState } from './report.js';

/** A request to end the current pass early. It takes effect once the steps in flight have ended. */
export type Stop =
  | { kind: 'cancel' }
  | { kind: 'supersede'; reason: string }
  /** `requested` is true if a person asked, and false under `--on-failure rollback`. */
  | { kind: 'roll-back'; requested: boolean; reason: string };

/** How the last pass ended. The `finish` activity reports a rollback that has `succeeded` as `rolled-back`. */
export interface Ending {
  state: 'succeeded' | 'failed' | 'cancelled' | 'superseded';
  reason?: string;
}

interface InPass {
  request: PassRequest;
  pass: PassRef;
}

interface Deleting extends InPass {
  /** Set while the run deletes the orphans that go first. It holds the fields of the `applying` state that follows. */
  beforeApplies?: { needsFinish: boolean };
}

/** Where a run is. Only `transition` makes one state of another; docs/architecture.md has the diagram. */
export type State = { stop?: Stop } & (
  | { name: 'admitting' }
  | { name: 'queued' }
  | { name: 'planning'; request: PassRequest }
  | { name: 'awaiting-approval'; request: PassRequest; planId: string }
  /** `needsFinish`: the `finishApplies` activity has to run after the applies. */
  | ({ name: 'applying'; needsFinish: boolean } & InPass)
  | ({ name: 'deleting' } & Deleting)
  | ({ name: 'stuck' } & Deleting)
  /** The outcome is being recorded. `applied`: the last pass got past its applies. */
  | { name: 'finishing'; ending: Ending; applied: boolean; passes: number }
  | { name: 'ended' }
);

export type StateNamed<Name extends State['name']> = Extract<State, { name: Name }>;

/** The states in which steps run. */
export type Working = StateNamed<'applying' | 'deleting' | 'stuck'>;

export const isWorking = (state: State): state is Working => 'pass' in state;

/** Returns the state that reports show for a run that has not ended. */
export function reportedState({ name }: State): RunState {
  if (name === 'admitting') return 'queued';
  return name === 'queued' || name === 'awaiting-approval' || name === 'stuck' ? name : 'running';
}
