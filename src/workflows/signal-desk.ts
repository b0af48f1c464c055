import { condition, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { counted, isJsonObject, listNames, pickByName } from '../model/core/index.js';
import type { StepResult } from '../model/plan/index.js';
import type { SignalRequest } from '../model/run/index.js';
import {
  SIGNAL_NAMES,
  type SignalName,
  type SignalPayload,
  type SignalReport,
  SUPERSEDE_SIGNAL,
  signalFault,
  waitsForPerson,
} from '../model/run/index.js';
import { activities } from './activities.js';
import { withoutNulls } from './nulls.js';
// biome-ignore lint/suspicious/noImportCycles: the signal desk changes the run's fields
import type { Run } from './run.js';

export interface Received {
  name: SignalName;
  payload: SignalPayload;
}

/** What `resume` and `skip` need of the phase that is at work. */
export interface StuckSteps {
  stuck(): { node: number; name: string }[];
  /** Resolves once nothing acts on a stuck step any more. */
  stopWatching(): Promise<void>;
  revise(results: StepResult[]): void;
}

const DESCRIPTIONS: Record<SignalName, string> = {
  resume: 'Try stuck deletions again: all, or {"items": [...]}.',
  skip: 'Leave stuck items in place and go on: {"items": [...], "reason": "..."}.',
  approve: 'Let a plan pass the guard: {"planId": "..."}.',
  rollback: 'Bring the installation back to the snapshot.',
};
const UNKNOWN_SIGNAL = `there is no such signal; send one of ${SIGNAL_NAMES.join(', ')}`;
const RECENT_SIGNALS = 20;

/** Takes in signals. One that does not apply when it arrives is dropped then, and never saved for later. */
export class SignalDesk {
  #logging = 0;

  constructor(
    readonly run: Run,
    readonly inbox: Received[],
    readonly recent: SignalReport[],
  ) {}

  /** Signals that have been waiting are handled within this call, so the run must be whole by then. */
  listen(): void {
    // First, so that those keep their order: a named handler would take only its own.
    setDefaultSignalHandler((name, payload) => this.#route(name, payload));
    for (const name of SIGNAL_NAMES) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.#receive(name, payload), {
        description: DESCRIPTIONS[name],
      });
    }

    setHandler(defineSignal<[unknown]>(SUPERSEDE_SIGNAL), (payload) => this.#supersede(payload), {
      description: 'Sent by a newer run of the same installation.',
    });
  }

  /** Acts on the signals that have come in. */
  async settle(): Promise<void> {
    for (let signal = this.inbox[0]; signal; signal = this.inbox[0]) {
      await this.#act(signal);
      this.inbox.shift();
    }
  }

  /** Waits for the log to have every dropped signal. With `all`, those in the inbox are dropped first. */
  async drain(all = true): Promise<void> {
    if (all) for (const signal of this.inbox.splice(0)) this.#drop(signal, 'the run has ended');
    await condition(() => this.#logging === 0);
  }

  #route(given: string, payload: unknown): void {
    const name = SIGNAL_NAMES.find((known) => known === given);
    if (name) this.#receive(name, payload);
    else if (given === SUPERSEDE_SIGNAL) this.#supersede(payload);
    else this.#acknowledge({ name: given.slice(0, 50), payload: {} }, false, UNKNOWN_SIGNAL);
  }

  #receive(name: SignalName, given: unknown): void {
    const payload = withoutNulls(given ?? {});
    const fault = signalFault(name, payload);
    if (fault) {
      const id = isJsonObject(payload) && typeof payload.id === 'string' ? payload.id.slice(0, 100) : undefined;
      this.#drop({ name, payload: { id } }, fault);
      return;
    }
    const signal = { name, payload: payload as SignalPayload };
    const objection = this.#objection(signal);
    if (objection) this.#drop(signal, objection);
    else this.inbox.push(signal);
  }

  #supersede(payload: unknown): void {
    const { run } = this;
    // A person who has just answered goes first. The newer run asks again if this one waits again.
    if (!run.isAdmitted || !waitsForPerson(run.state) || this.inbox.length > 0) return;
    if (!isJsonObject(payload) || payload.run !== run.ref.id) return;
    run.interruption ??= { state: 'superseded', reason: `the newer run ${String(payload.by)} took its place` };
  }

  #objection({ name, payload }: Received): string | undefined {
    const { run } = this;
    if (run.closing) return 'the run has ended';
    if (run.interruption) return `the run is about to be ${run.interruption.state}`;
    if (name === 'approve') {
      if (run.state !== 'awaiting-approval') return `the run is ${run.state}, not awaiting approval`;
      const { planId } = run.report;
      return (payload.planId ?? planId) === planId ? undefined : `the plan is ${planId}, not ${payload.planId}`;
    }
    if (name === 'rollback') {
      if (run.next.kind === 'rollback') return 'the run is rolling back already';
      if (run.next.kind === 'follow-up') return 'the update is done; apply the earlier file to go back';
      return run.pass ? undefined : 'the run has changed nothing yet; cancel it instead';
    }
    // A run that has just continued as new has yet to read which steps are stuck.
    if (!run.live && run.pass && run.phase === 'delete') return undefined;
    const { picked, unknown } = this.#stuckFor(payload);
    if (unknown.length > 0) return `${listNames(unknown)} ${unknown.length === 1 ? 'is' : 'are'} not stuck`;
    if (picked.length === 0) return 'nothing is stuck';
    const isForOne = payload.spec ?? payload.packedSpec ?? payload.finalizer;
    return isForOne && picked.length > 1 ? 'a corrected spec or a finalizer needs "items" to name one item' : undefined;
  }

  #stuckFor({ items }: SignalPayload): { picked: { node: number; name: string }[]; unknown: string[] } {
    const stuck = this.run.live?.stuck() ?? [];
    return items?.length ? pickByName(stuck, ({ name }) => name, items) : { picked: stuck, unknown: [] };
  }

  async #act(signal: Received): Promise<void> {
    const { run } = this;
    const { name, payload } = signal;
    const isForStuck = name === 'resume' || name === 'skip';
    if (isForStuck) await run.live?.stopWatching();
    const objection = this.#objection(signal);
    if (objection) return this.#drop(signal, objection);

    const picked = isForStuck ? this.#stuckFor(payload).picked : [];
    const { planId } = run.report;
    const answer = await this.#record({
      name,
      payload: name === 'approve' ? { ...payload, planId } : payload,
      pass: run.pass,
      nodes: picked.map(({ node }) => node),
    });
    if ('dropped' in answer) return this.#acknowledge(signal, false, answer.dropped);

    if (isForStuck) run.live?.revise(answer.results);
    if (name === 'approve') run.next.approved = planId;
    if (name === 'rollback') run.interruption ??= { state: 'rolled-back', requested: true, reason: payload.reason };
    run.show({ ...run.report, state: 'running' });
    const effects = {
      resume: `resumed ${counted(picked.length, 'item')}`,
      skip: `skipped ${counted(picked.length, 'item')}`,
      approve: `approved the plan ${planId}`,
      rollback: 'began the rollback',
    };
    this.#acknowledge(signal, true, effects[name]);
  }

  #drop(signal: Received, dropped: string): void {
    this.#acknowledge(signal, false, dropped);
    if (!this.run.isAdmitted) return;
    const { items, reason, sender } = signal.payload;
    this.#logging++;
    const logged = this.#record({ name: signal.name, payload: { items, reason, sender }, nodes: [], dropped });
    // Logging it is a courtesy, and a failure to must not touch the run.
    logged.catch(() => {}).finally(() => this.#logging--);
  }

  #record(request: Omit<SignalRequest, 'run'>): ReturnType<ReturnType<typeof activities>['recordSignal']> {
    return activities(`Record the signal ${request.name}`).recordSignal({ run: this.run.ref, ...request });
  }

  #acknowledge({ name, payload }: { name: string; payload: SignalPayload }, applied: boolean, reason: string): void {
    this.recent.push({ name, applied, reason, id: payload.id });
    this.recent.splice(0, this.recent.length - RECENT_SIGNALS);
    this.run.publish();
  }
}
