import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  defineQuery,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type { StepResult } from '../model/plan/index.js';
import {
  type ActivityNews,
  type Admitted,
  ATTRIBUTION_ATTRIBUTES,
  type Carried,
  carryState,
  cutReport,
  DEFAULT_SIZES,
  emptyReport,
  hasEnded,
  type Resumable,
  type RunEvent,
  type RunRef,
  type RunReport,
  type RunState,
  restoreState,
  SEARCH_ATTRIBUTES,
  type Settings,
  type Signal,
  type SignalReport,
  type Sizes,
  STATUS_QUERY,
  type State,
  type StatusAnswer,
  type Stop,
  type StuckStep,
  transition,
} from '../model/run/index.js';
import { activities } from './activities.js';
import { describeRun } from './details.js';
import { noteRetry, oldestDelay, onRetryEnded } from './retried-errors.js';
import { isPast01 } from './version.js';

/** The phase whose steps are running, as signals and queries see it. */
export interface LivePhase {
  /** Returns the report with this phase's outcomes and progress. */
  describe(report: RunReport): RunReport;
  /** The steps that `resume` and `skip` work on. */
  stuck(): StuckStep[];
  hear(news: ActivityNews): void;
  /** Stops the activities that poll stuck steps, and resolves once they have ended. */
  stopWatching(): Promise<void>;
  /** Replaces the known results of these steps. */
  revise(results: StepResult[]): void;
}

const STOPPING = { cancel: 'cancelling', supersede: 'giving way to a newer run', 'roll-back': 'about to roll back' };

const INSTALLATION_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.installation, 'KEYWORD');
const STATE_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.state, 'KEYWORD');

const LABELS_KEY = defineSearchAttributeKey(ATTRIBUTION_ATTRIBUTES.labels, 'KEYWORD_LIST');
const REASON_KEY = defineSearchAttributeKey(ATTRIBUTION_ATTRIBUTES.reason, 'TEXT');
const SENDER_KEY = defineSearchAttributeKey(ATTRIBUTION_ATTRIBUTES.sender, 'KEYWORD');

/** Holds the state of one run, and shows it: to the `status` query, in the Temporal UI and in search attributes. */
export class RunKeeper {
  live: LivePhase | undefined;
  finishedWaves = 0;
  /** The signals that were accepted and are yet to be acted on. */
  readonly inbox: Signal[];
  /** What became of the last few signals. */
  readonly recentSignals: SignalReport[];
  #state: State;
  #report: RunReport;
  #admitted: Omit<Admitted, 'report'> | undefined;
  #carriedStatus: RunReport | undefined;
  #indexedState: RunState | undefined;
  #historyAtLoad = { historyLength: 0, historySize: 0 };

  /** `carried` is given where the run has continued as new. */
  constructor(installation: string, carried: Carried | undefined) {
    this.#state = carried ? restoreState(carried, carried.report) : { name: 'admitting' };
    this.#report = carried?.report ?? emptyReport(installation, workflowInfo().workflowId, 'apply');
    this.#admitted = carried && admissionOf(carried);
    this.#carriedStatus = carried?.shown;
    this.inbox = carried?.inbox ?? [];
    this.recentSignals = carried?.signals ?? [];
    setHandler(defineQuery<StatusAnswer>(STATUS_QUERY), () => ({ ...this.status(), signals: this.recentSignals }), {
      description: 'The state of the run, its plan and what has become of it.',
    });
    CancellationScope.current().cancelRequested.catch(() => this.requestStop({ kind: 'cancel' }));
    onRetryEnded(() => this.publish());
    this.publish();
  }

  get state(): State {
    return this.#state;
  }

  /** The report as the last activity gave it, without the outcomes of the live phase. */
  get report(): RunReport {
    return this.#report;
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

  get requiresSealed(): boolean {
    return this.#admitted?.requiresSealed === true;
  }

  get sizes(): Sizes {
    return { ...DEFAULT_SIZES, ...this.#admitted?.sizes };
  }

  /** The only way in which the run's state changes. */
  dispatch(event: RunEvent): void {
    this.#state = transition(this.#state, event);
    if (this.#state.name !== 'planning') return;
    this.live = undefined;
    this.finishedWaves = 0;
  }

  requestStop(stop: Stop): void {
    this.dispatch({ type: 'stop-requested', stop });
    this.publish();
  }

  admit(admitted: Admitted): void {
    this.#admitted = admissionOf(admitted);
    this.dispatch({ type: 'admitted', hasLease: admitted.report.state !== 'queued' });
    this.show(admitted.report);
  }

  /** Runs an activity that may wait or be retried for ever. Returns undefined if a stop request has cancelled it. */
  async unlessStopped<T>(activity: () => Promise<T>): Promise<T | undefined> {
    const scope = new CancellationScope();
    let isOver = false;
    const answer = scope.run(activity).finally(() => {
      isOver = true;
    });
    answer.catch(() => {});
    await condition(() => isOver || this.#state.stop !== undefined);
    if (isOver) return answer;
    scope.cancel();
    return answer.catch(() => undefined);
  }

  /** Writes a change to the store before showing it, so that whoever sees it in the query finds it in the store too. */
  async setStuck(isStuck: boolean): Promise<void> {
    const state = isStuck ? 'stuck' : 'running';
    if (state === this.#report.state) return;
    // The run's link opens the UI's timeline, which shows only this summary.
    const summary = isStuck ? 'Stuck: see the tab User Metadata' : 'Record that the run is running';
    await activities(summary).recordState({ run: this.ref, state, finishedWaves: this.finishedWaves });
    this.dispatch({ type: isStuck ? 'got-stuck' : 'unstuck' });
    this.show({ ...this.#report, state });
  }

  show(report: RunReport): void {
    this.#report = report;
    this.#carriedStatus = undefined;
    this.publish();
    if (!this.#admitted?.searchable || this.#indexedState === report.state) return;
    const { labels = [], reason, sender } = (this.#indexedState ? undefined : this.#admitted.indexed) ?? {};
    this.#indexedState = report.state;
    upsertSearchAttributes([
      { key: INSTALLATION_KEY, value: report.installation },
      { key: STATE_KEY, value: report.state },
      ...(labels.length > 0 ? [{ key: LABELS_KEY, value: labels }] : []),
      ...(reason ? [{ key: REASON_KEY, value: reason }] : []),
      ...(sender ? [{ key: SENDER_KEY, value: sender }] : []),
    ]);
  }

  hear(news: ActivityNews): void {
    if (news.retry) noteRetry(news.retry);
    if (this.live && (news.waits || news.briefWaits || news.wake) && isPast01()) this.live.hear(news);
    if (!news.briefWaits) this.publish();
  }

  /** Refreshes the run's description in the Temporal UI. */
  publish(): void {
    setCurrentDetails(describeRun(this.status(), this.requiresSealed));
  }

  status(): RunReport {
    const report = this.live ? cutReport(this.live.describe(this.#report)) : (this.#carriedStatus ?? this.#report);
    const delay = oldestDelay();
    const stop = hasEnded(report.state) ? undefined : this.#state.stop;
    const delayed = delay && (delay.isWait ? delay.error : `retrying after an error: ${delay.error}`);
    const reason = stop ? `${STOPPING[stop.kind]}: ${delayed ?? 'waiting for the steps in flight to end'}` : delayed;
    // A report that an earlier version recorded has no `waiting`.
    return {
      ...report,
      reason: reason ?? report.reason,
      retrying: (delay && !delay.isWait) || undefined,
      stopping: stop && true,
      waiting: report.waiting ?? [],
      revision: this.#admitted?.run.ticket ?? report.revision,
      lastSignal: this.recentSignals.at(-1),
    };
  }

  /** Whether a run that is waiting has to wake up: for a signal, for a stop request, or to continue as new. */
  get needsAttention(): boolean {
    return this.inbox.length > 0 || this.#state.stop !== undefined || this.hasLongHistory;
  }

  /** Loading a large graph fills much of a history, so `hasLongHistory` counts only the events after this call. */
  markGraphLoaded(): void {
    const { historyLength, historySize } = workflowInfo();
    this.#historyAtLoad = { historyLength, historySize };
  }

  get hasLongHistory(): boolean {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    const atLoad = this.#historyAtLoad;
    if (historyLength - atLoad.historyLength > this.sizes.longestHistory) return true;
    return (
      continueAsNewSuggested && historySize > 2 * atLoad.historySize && historyLength > 2 * atLoad.historyLength + 20
    );
  }

  /** Returns the input with which this run continues as new. */
  carry(): Carried {
    return {
      ...(this.#admitted as Admitted),
      ...carryState(this.#state as Resumable),
      report: this.#report,
      inbox: this.inbox,
      signals: this.recentSignals,
      shown: this.status(),
    };
  }
}

function admissionOf(admitted: Admitted): Omit<Admitted, 'report'> {
  const { run, settings, searchable, indexed, requiresSealed, sizes } = admitted;
  return { run, settings, searchable, indexed, requiresSealed, sizes };
}
