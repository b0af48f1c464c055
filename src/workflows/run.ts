import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { isJsonObject, type Json, valueAt } from '../model/core/index.js';
import type { Phase } from '../model/plan/index.js';
import type { Admitted, Committed, PassKind, PassRef, RunRef, Settings, SnapshotRequest } from '../model/run/index.js';
import {
  cutReport,
  emptyReport,
  type RunReport,
  type RunState,
  SEARCH_ATTRIBUTES,
  type SignalReport,
  STATUS_QUERY,
  type StatusAnswer,
} from '../model/run/index.js';
import { activities } from './activities.js';
import { describeRun } from './details.js';
import { withoutNullOptions } from './nulls.js';
// biome-ignore lint/suspicious/noImportCycles: the signal desk changes the run's fields
import { type Received, SignalDesk, type StuckSteps } from './signal-desk.js';

/** How a pass ends. `rolled-back` asks for a rollback. */
export interface Ending {
  state: RunState;
  reason?: string;
  requested?: boolean;
}

/** All that a run takes along when it continues as new. The outcomes of its steps are in the store. */
export interface Carried extends Admitted {
  next: Omit<SnapshotRequest, 'run'>;
  pass?: PassRef;
  phase: Phase;
  hasOldEdges: boolean;
  inbox: Received[];
  signals: SignalReport[];
  /** The status with the outcomes, to show until those have been read again. */
  shown: RunReport;
}

/** The phase that is at work, as the run's signals and queries see it. */
export interface LivePhase extends StuckSteps {
  describe(report: RunReport): RunReport;
}

// Well below the 51,200 events and 50 MiB at which Temporal ends a workflow.
const LONGEST_HISTORY = 4000;
const INSTALLATION_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.installation, 'KEYWORD');
const STATE_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.state, 'KEYWORD');

/** The state of one run, and how it shows itself: to the `status` query, in the Temporal UI and in the store. */
export class Run {
  report: RunReport;
  pass: PassRef | undefined;
  phase: Phase = 'apply';
  next: Carried['next'] = { kind: 'update', number: 1 };
  /** Why the pass has to stop as soon as its steps in flight have ended. */
  interruption: Ending | undefined;
  live: LivePhase | undefined;
  finishedWaves = 0;
  /** The outcome is being recorded, so no signal can change it any more. */
  closing = false;
  readonly desk: SignalDesk;
  #admitted: Omit<Admitted, 'report'> | undefined;
  #hasOldEdges = false;
  #carriedStatus: RunReport | undefined;
  #indexedState: RunState | undefined;
  #loaded = { historyLength: 0, historySize: 0 };

  constructor(input: unknown) {
    const { workflowId, continuedFromExecutionRunId } = workflowInfo();
    const name = valueAt(input as Json, ['installation', 'name']);
    this.report = emptyReport(typeof name === 'string' ? name : '', workflowId, 'apply');
    const continued = continuedFromExecutionRunId !== undefined && isJsonObject(input);
    const carried = continued ? (input.carried as unknown as Carried | undefined) : undefined;
    if (carried) {
      const { run, settings, searchable } = carried;
      this.#admitted = { run, settings, searchable };
      ({ report: this.report, next: this.next, pass: this.pass, phase: this.phase } = carried);
      this.#hasOldEdges = carried.hasOldEdges;
      this.#carriedStatus = carried.shown;
    }
    this.desk = new SignalDesk(this, carried?.inbox ?? [], carried?.signals ?? []);
    setHandler(defineQuery<StatusAnswer>(STATUS_QUERY), () => ({ ...this.#status(), signals: this.desk.recent }), {
      description: 'The state of the run, its plan and what has become of it.',
    });
    CancellationScope.current().cancelRequested.catch(() => {
      this.interruption = { state: 'cancelled' };
    });
    this.desk.listen();
    this.publish();
  }

  get isAdmitted(): boolean {
    return this.#admitted !== undefined;
  }

  get ref(): RunRef {
    return (this.#admitted as Admitted).run;
  }

  get settings(): Settings {
    return (this.#admitted as Admitted).settings;
  }

  get state(): RunState {
    return this.report.state;
  }

  /** Answers with a report where the run is over already: it was refused, or was only to plan. */
  async admit(input: unknown): Promise<RunReport | undefined> {
    const { firstExecutionRunId: id, workflowId } = workflowInfo();
    const answer = await this.unlessInterrupted(() =>
      activities('Check the input and take the lease').admit({ input: withoutNullOptions(input), id, workflowId }),
    );
    if (!answer) return { ...this.report, state: 'cancelled' };
    if ('ended' in answer) return answer.ended;
    const { report, ...admitted } = answer;
    this.#admitted = admitted;
    this.show(report);
    return undefined;
  }

  /** For an activity that could be retried or wait for ever. Answers nothing where an interruption has stopped it. */
  async unlessInterrupted<T>(activity: () => Promise<T>): Promise<T | undefined> {
    const scope = new CancellationScope();
    let isOver = false;
    const answer = scope.run(activity).finally(() => {
      isOver = true;
    });
    answer.catch(() => {});
    await condition(() => isOver || this.interruption !== undefined);
    if (isOver) return answer;
    scope.cancel();
    return answer.catch(() => undefined);
  }

  snapshotRequest(): SnapshotRequest {
    return { run: this.ref, ...this.next };
  }

  beginPass({ pass, report, hasOldEdges, graphs }: Committed): Committed['graphs'] {
    this.pass = pass;
    this.#hasOldEdges = hasOldEdges;
    this.show(report);
    return graphs;
  }

  beginRollback({ requested = false, reason = 'a rollback was asked for' }: Ending): void {
    if (this.interruption?.state === 'rolled-back') this.interruption = undefined;
    this.#nextPass('rollback', { rollback: { requested, reason } });
  }

  async finishApplies(): Promise<void> {
    const request = { run: this.ref, pass: this.pass as PassRef };
    if (this.#hasOldEdges) await activities('Record the new dependencies').finishApplies(request);
    this.phase = 'delete';
  }

  /** Answers nothing where other installations have passed on items, which take one more pass. */
  async finish({ state, reason }: Ending): Promise<RunReport | undefined> {
    this.closing = true;
    const request = {
      run: this.ref,
      state,
      reason,
      applied: this.phase === 'delete',
      finishedWaves: this.finishedWaves,
    };
    const answer = await activities('Record the outcome').finish(request);
    if (answer !== 'follow-up') return answer.ended;
    this.closing = false;
    this.#nextPass('follow-up');
    return undefined;
  }

  async close(report: RunReport): Promise<RunReport> {
    this.closing = true;
    await this.desk.drain();
    // Only now, or queries would meanwhile get the earlier state without its outcomes.
    this.live = undefined;
    this.show(report);
    return this.#status();
  }

  /** Records the state first, so that whoever sees it in the query finds it in the store too. */
  async enter(state: RunState): Promise<void> {
    if (state === this.state) return;
    // The run's link opens the UI's timeline, where this summary is all that shows.
    const summary = state === 'stuck' ? 'Stuck: see the tab User Metadata' : `Record that the run is ${state}`;
    await activities(summary).recordState({
      run: this.ref,
      state,
      finishedWaves: this.finishedWaves,
    });
    this.show({ ...this.report, state });
  }

  show(report: RunReport): void {
    this.report = report;
    this.#carriedStatus = undefined;
    this.publish();
    if (!this.#admitted?.searchable || this.#indexedState === report.state) return;
    this.#indexedState = report.state;
    upsertSearchAttributes([
      { key: INSTALLATION_KEY, value: report.installation },
      { key: STATE_KEY, value: report.state },
    ]);
  }

  publish(): void {
    setCurrentDetails(describeRun(this.#status()));
  }

  settleSignals(): Promise<void> {
    return this.desk.settle();
  }

  /** Waits for a signal or an interruption. */
  async waitForNews(): Promise<void> {
    if (this.isLong) await this.continueAsNew();
    await condition(() => this.hasNews);
  }

  get hasNews(): boolean {
    return this.desk.inbox.length > 0 || this.interruption !== undefined || this.isLong;
  }

  /** A large graph fills much of a history by itself, so only what comes after it counts. */
  markLoaded(): void {
    const { historyLength, historySize } = workflowInfo();
    this.#loaded = { historyLength, historySize };
  }

  get isLong(): boolean {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    if (historyLength - this.#loaded.historyLength > LONGEST_HISTORY) return true;
    return (
      continueAsNewSuggested &&
      historySize > 2 * this.#loaded.historySize &&
      historyLength > 2 * this.#loaded.historyLength + 20
    );
  }

  /** Call it with no step in flight. It returns only where the run has been interrupted, and is about to end anyway. */
  async continueAsNew(): Promise<void> {
    await this.desk.drain(false);
    if (this.interruption) return;
    const { report, next, pass, phase, desk } = this;
    const admitted = this.#admitted as Admitted;
    const rest = { hasOldEdges: this.#hasOldEdges, inbox: desk.inbox, signals: desk.recent, shown: this.#status() };
    await continueAsNew({ carried: { ...admitted, report, next, pass, phase, ...rest } satisfies Carried });
  }

  #nextPass(kind: PassKind, more: Partial<Carried['next']> = {}): void {
    this.next = { kind, number: this.next.number + 1, ...more };
    this.pass = undefined;
    this.live = undefined;
    this.phase = 'apply';
    this.finishedWaves = 0;
  }

  #status(): RunReport {
    const report = this.live ? cutReport(this.live.describe(this.report)) : (this.#carriedStatus ?? this.report);
    return { ...report, lastSignal: this.desk.recent.at(-1) };
  }
}
