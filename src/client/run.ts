import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Source } from '../formats/index.js';
import { formatPath, type JsonObject, NoRunError, SignalDroppedError, withCode } from '../model/core/index.js';
import {
  emptyReport,
  hasEnded,
  type RunReport,
  type SignalName,
  type SignalPayload,
  type SignalReport,
  STATUS_QUERY,
  type StatusAnswer,
  signalFault,
  waitsForPerson,
} from '../model/run/index.js';
import { type Keyring, packJson, poll, stampedFields, userAtHost } from '../support/index.js';
import type { CallOptions, EditNote, FollowOptions, Run } from './api.js';
import type { Channel } from './channel.js';
import { forPending } from './pending.js';

const FIRST_POLL_MS = 200;
const LONGEST_POLL_MS = 1000;
// A follower pauses for this many times as long as the last answer took, so that hundreds of followers do not take the
// workers' time from the runs.
const REST_PER_ANSWER = 10;
const LONGEST_REST_MS = 10_000;
// However many runs a process follows, it asks about no more than one in this time.
const POLL_GAP_MS = 100;
const SIGNAL_POLL_MS = 50;
const QUERY_PATIENCE_MS = 10_000;

let polls = Promise.resolve();

function nextPoll(signal: AbortSignal): Promise<void> {
  const earlier = polls;
  polls = earlier.then(() => sleep(POLL_GAP_MS, undefined, { signal })).catch(() => {});
  return earlier;
}

/** Returns the payload as it is sent: with a sender, with its spec sealed, and without undefined fields. */
export function packPayload(keyring: Keyring, { spec, sender = userAtHost(), ...rest }: SignalPayload): JsonObject {
  return JSON.parse(JSON.stringify({ sender, packedSpec: spec && packJson(keyring, spec), ...rest }));
}

export class RemoteRun implements Run {
  #lastAnswer: StatusAnswer | undefined;

  constructor(
    readonly channel: Channel,
    readonly workflowId: string,
    readonly installation: string,
    readonly url: string | undefined,
    /** The run's input, if this client started it. */
    readonly source?: Source,
  ) {}

  async *follow({ signal, throughWaits, brief, unhurried }: FollowOptions = {}): AsyncIterableIterator<RunReport> {
    const { options, abort } = forPending({ signal });
    const result = this.result(options);
    result.catch(() => {});
    try {
      let last = '';
      let answerMs = 0;
      for (let pause = unhurried ? LONGEST_POLL_MS : FIRST_POLL_MS; ; pause = Math.min(LONGEST_POLL_MS, pause * 1.2)) {
        const rest = Math.min(LONGEST_REST_MS, Math.max(pause, answerMs * REST_PER_ANSWER));
        let due = Date.now() + rest;
        const polled = sleep(rest, undefined, options)
          .then(() => nextPoll(options.signal))
          .then(() => {
            due = Date.now();
            return this.poll(options);
          });
        const report = await Promise.race([result, polled]);
        answerMs = Date.now() - due;
        if (hasEnded(report.state) || (waitsForPerson(report.state) && !throughWaits)) {
          yield brief && report.state === 'succeeded' ? this.#withSource(report) : await this.whole(report, options);
          return;
        }
        const text = JSON.stringify(report);
        if (text !== last) yield this.#withSource(report);
        last = text;
      }
    } finally {
      abort();
    }
  }

  async wait(options?: FollowOptions): Promise<RunReport> {
    let last: RunReport | undefined;
    for await (last of this.follow(options));
    return last as RunReport;
  }

  async signal(name: SignalName, given: SignalPayload = {}, options: CallOptions = {}): Promise<SignalReport> {
    const { id = randomUUID() } = given;
    const payload = packPayload(this.channel.keyring, { ...given, id });
    const fault = signalFault(name, payload);
    if (fault) throw new SignalDroppedError(`${name} was not sent: ${fault}`);
    const { workflowId } = this;
    const seal = this.channel.seal(workflowId, stampedFields(name, payload));
    if (seal) payload.seal = seal;
    await this.channel.temporal.signal({ workflowId, name, payload }, options.signal).catch((error: unknown) => {
      throw error instanceof NoRunError ? new NoRunError(`The run ${workflowId} has ended.`) : error;
    });
    const applied = async (): Promise<SignalReport | undefined> => {
      const { signals = [], state } = await this.poll(options, true);
      const own = signals.findLast((signal) => signal.id === id);
      if (own ? own.applied : !hasEnded(state)) return own;
      throw new SignalDroppedError(`${name} was dropped: ${own?.reason ?? 'the run has ended'}`);
    };
    return poll(applied, { everyMs: SIGNAL_POLL_MS, signal: options.signal });
  }

  async cancel({ reason, sender = userAtHost() }: EditNote = {}, options: CallOptions = {}): Promise<RunReport> {
    await this.channel.temporal.cancel({ workflowId: this.workflowId, sender, reason }, options.signal);
    return this.wait({ ...options, throughWaits: true });
  }

  /** The report that the workflow ends with, whether it completes or fails. */
  async result(options: CallOptions = {}): Promise<RunReport> {
    const { workflowId } = this;
    const ended = await this.channel.temporal.result({ workflowId }, options.signal);
    if ('value' in ended) return ended.value as RunReport;
    const { detail, message, isCancelled } = ended.failure;
    if (detail) return detail as RunReport;
    // A cancelled or terminated workflow carries no details, so the store is asked.
    return this.channel.ask('report', { workflowId }, options).catch((refusal: unknown) => {
      if (!(refusal instanceof NoRunError)) throw refusal;
      const reason = `its workflow was ended before it began: ${message}`;
      return {
        ...emptyReport(this.installation, workflowId, 'apply'),
        state: isCancelled ? 'cancelled' : 'failed',
        reason,
      };
    });
  }

  /** Returns the report with whole lists, and with the file and line of each problem. */
  async whole(report: RunReport, options: CallOptions, hasDiffs = false): Promise<RunReport> {
    if (!report.counts && !hasDiffs) return this.#withSource(report);
    const stored = await this.channel.ask('report', { workflowId: this.workflowId }, options);
    return this.#withSource({
      ...stored,
      state: report.state,
      progress: report.progress,
      waiting: report.waiting,
      lastSignal: report.lastSignal,
      ...(report.outputs && { outputs: report.outputs }),
    });
  }

  #withSource(report: RunReport): RunReport {
    const { locate, warnings = [] } = this.source ?? {};
    const problems = report.problems.map((problem) => {
      const places = problem.at?.map((path) => locate?.call(this.source, path) ?? formatPath(path));
      return { ...withCode(problem), where: [...new Set(places)].filter(Boolean) };
    });
    return { ...report, problems, notes: [...warnings, ...report.notes] };
  }

  /** Queries the run. If no worker answers, returns the last known report with that as its reason: the run is not lost. */
  async poll(options: CallOptions, withSignals = false): Promise<StatusAnswer> {
    const { temporal, taskQueue } = this.channel;
    const { workflowId } = this;
    try {
      const query = { workflowId, name: STATUS_QUERY, timeoutMs: QUERY_PATIENCE_MS };
      const answer = (await temporal.query(query, options.signal)) as StatusAnswer;
      // A terminated workflow still answers, with the last state that it had.
      const isInDoubt = !hasEnded(answer.state) && (withSignals || waitsForPerson(answer.state));
      if (isInDoubt && (await temporal.describe({ workflowId })).isTerminated) return await this.result(options);
      if (!withSignals) delete answer.signals;
      this.#lastAnswer = answer;
      return answer;
    } catch (error) {
      options.signal?.throwIfAborted();
      if (error instanceof NoRunError) throw error;
      const reason = `waiting for a worker on the task queue "${taskQueue}"`;
      const known = this.#lastAnswer ?? emptyReport(this.installation, this.workflowId, 'apply');
      return { ...known, state: known.state === 'queued' ? 'queued' : 'running', reason };
    }
  }
}
