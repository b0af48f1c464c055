import {
  ApplicationFailure,
  allHandlersFinished,
  condition,
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import { counted, isJsonObject } from '../model/core/index.js';
import {
  type Activities,
  isWorking,
  NEWS_SIGNAL,
  objectionTo,
  pickStuck,
  readNews,
  SIGNAL_NAMES,
  type Signal,
  type SignalName,
  type SignalPayload,
  type SignalReport,
  type SignalRequest,
  SUPERSEDE_SIGNAL,
  signalFault,
  waitsForPerson,
} from '../model/run/index.js';
import { activities } from './activities.js';
import { dropNulls } from './nulls.js';
import type { RunKeeper } from './run.js';

const DESCRIPTIONS: Record<SignalName, string> = {
  resume: 'Try stuck or waiting items again: all, or {"items": [...]}.',
  skip: 'Leave stuck or waiting items in place and go on: {"items": [...], "reason": "..."}.',
  approve: 'Let a plan pass the guard: {"planId": "..."}.',
  rollback: 'Undo the run.',
};
const UNKNOWN_SIGNAL = `there is no such signal; send one of ${SIGNAL_NAMES.join(', ')}`;
const RECENT_SIGNALS = 20;

const rejection = (name: string, why: string): Error =>
  ApplicationFailure.nonRetryable(`${name} does not apply: ${why}`, 'dropped');

/**
 * Receives signals and acts on them. A signal that does not apply when it arrives is dropped, never saved for later. An
 * Update is a signal whose sender gets the outcome.
 */
export class SignalDesk {
  /** The number of dropped signals that are still being written to the event log. */
  #logging = 0;
  /** For the signals in the inbox that came as Updates, how to answer. */
  readonly #answers = new Map<object, (report: SignalReport) => void>();

  constructor(readonly run: RunKeeper) {}

  /** Sets the handlers. Temporal delivers the signals that it has buffered within this call. */
  listen(): void {
    // The default handler comes first, so that buffered signals keep their order: a named one takes only its own.
    setDefaultSignalHandler((name, payload) => this.#route(name, payload));
    for (const name of SIGNAL_NAMES) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.#receive(name, payload), {
        description: DESCRIPTIONS[name],
      });
      setHandler(defineUpdate<SignalReport, [unknown]>(name), (payload) => this.#answer(name, payload), {
        description: DESCRIPTIONS[name],
        validator: (payload) => this.#validate(name, payload),
      });
    }

    setHandler(defineSignal<[unknown]>(SUPERSEDE_SIGNAL), (payload) => this.#supersede(payload), {
      description: 'Sent by a newer run of the same installation.',
    });
    this.offerOnlyWhatIsTaken();
  }

  /** The Temporal UI offers the signals that have a handler of their own. The default handler still receives the rest. */
  offerOnlyWhatIsTaken(): void {
    if (!this.run.requiresSealed) return;
    for (const name of SIGNAL_NAMES.filter((name) => name !== 'resume')) setHandler(defineSignal(name), undefined);
  }

  /** Acts on the signals in the run's inbox, oldest first. */
  async settle(): Promise<void> {
    const { inbox } = this.run;
    for (let signal = inbox[0]; signal; signal = inbox[0]) {
      await this.#act(signal);
      inbox.shift();
    }
  }

  dropInbox(): void {
    for (const signal of this.run.inbox.splice(0)) this.#drop(signal, 'the run has ended');
  }

  get owesAnswer(): boolean {
    return this.#answers.size > 0;
  }

  /** Resolves once every dropped signal is in the event log, and every Update that was acted on has its answer. */
  flushLog(): Promise<void> {
    return condition(() => this.#logging === 0 && (this.owesAnswer || allHandlersFinished()));
  }

  /** Throws for an Update that does not apply, which Temporal then rejects and keeps out of the history. */
  #validate(name: SignalName, given: unknown): void {
    const payload = dropNulls(given ?? {}) as SignalPayload;
    const objection = signalFault(name, payload) ?? this.#objection({ name, payload });
    if (objection) throw rejection(name, objection);
  }

  async #answer(name: SignalName, given: unknown): Promise<SignalReport> {
    const signal = { name, payload: dropNulls(given ?? {}) as SignalPayload };
    this.run.inbox.push(signal);
    const report = await new Promise<SignalReport>((resolve) => this.#answers.set(signal, resolve));
    if (!report.applied) throw rejection(name, report.reason);
    return report;
  }

  #route(given: string, payload: unknown): void {
    const name = SIGNAL_NAMES.find((known) => known === given);
    if (name) this.#receive(name, payload);
    else if (given === SUPERSEDE_SIGNAL) this.#supersede(payload);
    else if (given === NEWS_SIGNAL) this.run.hear(readNews(payload));
    else this.#acknowledge({ name: given.slice(0, 50), payload: {} }, false, UNKNOWN_SIGNAL);
  }

  #receive(name: SignalName, given: unknown): void {
    const payload = dropNulls(given ?? {});
    const fault = signalFault(name, payload);
    if (fault) {
      const id = isJsonObject(payload) && typeof payload.id === 'string' ? payload.id.slice(0, 100) : undefined;
      this.#drop({ name, payload: { id } }, fault);
      return;
    }
    const signal = { name, payload: payload as SignalPayload };
    const objection = this.#objection(signal);
    if (objection) this.#drop(signal, objection);
    else this.run.inbox.push(signal);
  }

  #supersede(payload: unknown): void {
    const { run } = this;
    // A person's signal that is still in the inbox wins. The newer run sends its signal again if this run waits again.
    if (!run.isAdmitted || !waitsForPerson(run.report.state) || run.inbox.length > 0) return;
    if (!isJsonObject(payload) || payload.run !== run.ref.id) return;
    run.requestStop({ kind: 'supersede', reason: `the newer run ${String(payload.by)} took its place` });
  }

  #objection(signal: Signal): string | undefined {
    return objectionTo(signal, this.run.state, this.run.live?.stuck());
  }

  async #act(signal: Signal): Promise<void> {
    const { run } = this;
    const { name, payload } = signal;
    const isForStuck = name === 'resume' || name === 'skip';
    if (isForStuck) await run.live?.stopWatching();
    const objection = this.#objection(signal);
    if (objection) return this.#drop(signal, objection);

    const picked = isForStuck ? pickStuck(run.live?.stuck() ?? [], payload).picked : [];
    const waiting = picked.filter(({ waitingIn }) => waitingIn);
    const phase = waiting[0]?.waitingIn;
    const { planId } = run.report;
    const answer = await this.#record({
      name,
      payload: name === 'approve' ? { ...payload, planId } : payload,
      pass: isWorking(run.state) ? run.state.pass : undefined,
      nodes: picked.filter(({ waitingIn }) => !waitingIn).map(({ node }) => node),
      waiting: phase && { phase, nodes: waiting.map(({ node }) => node) },
    });
    if ('dropped' in answer) return this.#acknowledge(signal, false, answer.dropped);

    if (isForStuck) run.live?.revise(answer.results);
    if (run.state.name === 'stuck') run.dispatch({ type: 'unstuck' });
    if (name === 'approve') run.dispatch({ type: 'approved' });
    if (name === 'rollback') {
      run.requestStop({ kind: 'roll-back', requested: true, reason: payload.reason ?? 'a rollback was asked for' });
    }
    run.show({ ...run.report, state: 'running' });
    const effects = {
      resume: `resumed ${counted(picked.length, 'item')}`,
      skip: `skipped ${counted(picked.length, 'item')}`,
      approve: `approved the plan ${planId}`,
      rollback: 'began the rollback',
    };
    this.#acknowledge(signal, true, effects[name]);
  }

  #drop(signal: Signal, dropped: string): void {
    this.#acknowledge(signal, false, dropped);
    if (!this.run.isAdmitted) return;
    const { items, reason, sender, seal } = signal.payload;
    this.#logging++;
    const logged = this.#record({ name: signal.name, payload: { items, reason, sender, seal }, nodes: [], dropped });
    // The entry is only for people, so a failure to write it must not fail the run.
    logged.catch(() => {}).finally(() => this.#logging--);
  }

  #record(request: Omit<SignalRequest, 'run'>): ReturnType<Activities['recordSignal']> {
    return activities(`Record the signal ${request.name}`).recordSignal({ run: this.run.ref, ...request });
  }

  #acknowledge(signal: { name: string; payload: SignalPayload }, applied: boolean, reason: string): void {
    const report = { name: signal.name, applied, reason, id: signal.payload.id };
    this.#answers.get(signal)?.(report);
    this.#answers.delete(signal);
    const recent = this.run.recentSignals;
    recent.push(report);
    recent.splice(0, recent.length - RECENT_SIGNALS);
    this.run.publish();
  }
}
