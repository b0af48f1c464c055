import ms from 'ms';
import type { LimitFunction } from 'p-limit';
import { at, type DeclaredThing, type Json, valueAt } from '../../model/core/index.js';
import { isOver } from '../../model/plan/index.js';
import type { StepsRequest } from '../../model/run/index.js';
import type { Subject } from '../../providers/contract/index.js';
import {
  type Db,
  LAPSE_MS,
  Lock,
  leaseLost,
  readRecords,
  readSteps,
  requireLease,
  type StepScope,
  type StepState,
  type WriteScope,
  writeSteps,
} from '../../store/index.js';
import { poll } from '../../support/index.js';
import { leaveStepsOfOthers } from '../item-types.js';
import { logWaves } from '../lifecycle/progress.js';
import { applying } from './apply.js';
import { attempt, timeoutOf } from './attempt.js';
import { holderOf } from './dead-workers.js';
import { Deadlines } from './deadlines.js';
import { deleting } from './delete.js';
import { pollFurther } from './further-polls.js';
import {
  type Beginning,
  keysOf,
  logItems,
  type Operation,
  type PhaseRules,
  type Verdict,
  type Work,
} from './operation.js';
import { isOutdated, OUTDATED } from './outdated.js';
import { carryOutRequests } from './requests.js';
import { Waits } from './waits.js';

const RECORD_EVERY_MS = 1000;
const BUSY_POLL_MS = 200;
const LOCKED = 'another attempt, perhaps of another installation, is acting on it';

/** The two ways to end a stage early. */
export interface Interrupts {
  /** Start no more steps and stop polling, but let the provider calls in flight finish. */
  stop: AbortSignal;
  /** Also abort the provider calls in flight. */
  abort: AbortSignal;
}

export interface StageListeners {
  /** Called once the stage has written to the store. */
  onBegun(): void;
  /** Called for a stuck thing that is still pending. */
  onStillPending(type: string, thing: Subject<unknown>): void;
}

/**
 * Steps that do not depend on each other. One transaction records all their intents and locks their things. Their
 * outcomes are recorded in bulk: once a second, and at the end.
 */
export class Stage {
  readonly states = new Map<number, StepState>();
  /** A step has been pending, so what was read of the targets before it is too old for the next stage. */
  hasWaited = false;
  readonly #rules: PhaseRules;
  readonly #scope: StepScope;
  readonly #lock = new Lock();
  readonly #waits: Waits;
  readonly #began = Date.now();
  #known = new Map<number, StepState>();
  #unrecorded: { operation: Operation; verdict: Verdict }[] = [];

  constructor(
    readonly work: Work,
    readonly request: StepsRequest,
    readonly nodes: number[],
    readonly interrupts: Interrupts,
    readonly listeners: StageListeners,
  ) {
    this.#rules = request.phase === 'apply' ? applying : deleting;
    this.#scope = { run: work.run.id, pass: request.pass.number, phase: request.phase };
    this.#waits = new Waits(work, this.#scope);
  }

  /** Calls the providers in the `slots`, and `beginNext` once a slot is free for the next slice. */
  async run(slots: LimitFunction, beginNext: () => void): Promise<void> {
    const { store, locks } = this.work.runtime;
    const { run, plan } = this.work;
    const keys = this.nodes.map((node) => this.#rules.keyOf(plan, node));
    let isWaiting = false;
    const begin = async (): Promise<Operation[] | undefined> => {
      if (isWaiting && this.interrupts.stop.aborted) return [];
      const operations = await store.writeIn({ installation: run.installation, keys }, (tx) => this.#begin(tx));
      this.listeners.onBegun();
      isWaiting = true;
      return operations;
    };
    try {
      const operations = await poll(begin, { everyMs: BUSY_POLL_MS });
      if (operations.length === 0) return;
      const unstarted = await this.#act(operations, slots, beginNext);
      await store.writeIn(this.#scopeOf(this.#unrecorded), async (tx) => {
        await requireLease(tx, this.work.run);
        if (!(await locks.unlock(tx, this.#lock))) throw new Error('The worker lost its lock; the steps run again.');
        await this.#record(tx, this.#unrecorded);
        await this.#withdraw(tx, unstarted);
      });
    } finally {
      locks.stopRenewing(this.#lock);
      await this.#waits.close();
    }
  }

  /** Records the intents and takes the lock. Returns undefined if the caller should wait for another attempt's lock. */
  async #begin(tx: Db): Promise<Operation[] | undefined> {
    const { runtime, run, plan } = this.work;
    const { mode, phase, finishedWaves } = this.request;
    const row = await requireLease(tx, run);
    if (row.passes !== this.#scope.pass) throw leaseLost('The run has a later plan than the one of this step.');
    await logWaves(runtime.store, tx, row, plan, finishedWaves);
    this.#known = await readSteps(tx, this.#scope, this.nodes);
    const busy = await runtime.locks.busyKeys(
      tx,
      this.nodes.map((node) => this.#rules.keyOf(plan, node)),
    );
    const isBusy = (node: number): boolean => busy.has(this.#rules.keyOf(plan, node));
    const asked = [...this.#known.values()].filter(
      ({ node, outcome, request }) => request && !isOver(outcome) && !isBusy(node),
    );
    for (const state of await carryOutRequests(this.work, tx, this.#scope, asked)) this.#known.set(state.node, state);
    const wanted = this.nodes.filter((node) => {
      const state = this.#known.get(node);
      const isWanted = mode === 'watch' ? state?.outcome === 'stuck' : !isOver(state?.outcome);
      if (state && !isWanted) this.states.set(node, state);
      if (!isWanted) this.#waits.end(node);
      return isWanted;
    });

    // A batch waits only as long as a dead worker's lock can last. Then it reports the things still locked as `busy`.
    const waited = Date.now() - this.#began;
    if (mode === 'solo') for (const node of wanted.filter(isBusy)) this.#noteBusy(node, LOCKED);
    if (wanted.some(isBusy) && (mode === 'solo' || (mode === 'batch' && waited <= LAPSE_MS))) return undefined;
    const free = wanted.filter((node) => !isBusy(node));
    const { operations, decided }: Beginning = isOutdated(runtime.providers, plan, phase)
      ? { operations: [], decided: new Map(mode === 'watch' ? [] : free.map((node) => [node, OUTDATED])) }
      : await this.#rules.begin(this.work, tx, free, this.#known);
    await leaveStepsOfOthers(
      runtime,
      tx,
      operations.map(({ record }) => record.type),
    );
    for (const node of wanted.filter(isBusy)) decided.set(node, { outcome: 'busy' });

    // The inventory can delay or fail only an apply, so only an apply needs its timeout and attempts here.
    const declared = (node: number): DeclaredThing | undefined =>
      phase === 'apply' ? plan.applies[node]?.item : undefined;
    for (const [node, { outcome, reason }] of mode === 'solo' ? decided : []) {
      if (outcome !== 'busy') continue;
      this.#noteBusy(node, reason);
      const timeout = timeoutOf(plan, declared(node));
      if (waited < timeout) return undefined;
      decided.set(node, { outcome: 'error', reason: `timed out after ${ms(timeout)}: ${reason}` });
    }
    const states = [...decided].flatMap(([node, verdict]) => this.#judge(node, verdict, declared(node)));
    await this.#write(tx, states);
    const keys = operations.map(({ record }) => record.key);
    if (keys.length > 0) await runtime.locks.take(tx, this.#lock, run, keys, holderOf(runtime, operations));
    return operations;
  }

  /** The end of an apply tells those who share the thing. That of a deletion touches only its own record. */
  #scopeOf(ended: { operation: Operation }[]): WriteScope {
    const applied = this.request.phase === 'apply' ? ended : [];
    return {
      installation: this.work.run.installation,
      keys: applied.map(({ operation }) => operation.record.key),
    };
  }

  #noteBusy(node: number, reason: string | undefined): void {
    this.#waits.begin(node, this.#known.get(node));
    this.#waits.note(node, { outcome: 'busy', reason });
  }

  /** Calls the providers. Returns the operations that never started, because the stage was stopped or lost its lock. */
  async #act(operations: Operation[], slots: LimitFunction, beginNext: () => void): Promise<Operation[]> {
    const { store, locks, onAttempt } = this.work.runtime;
    const { mode, phase } = this.request;
    const { stop, abort } = this.interrupts;
    const hashes = operations.flatMap(({ record }) => [record.spec, record.values]);
    const deadlines = new Deadlines();
    const context = {
      rules: this.#rules,
      lock: this.#lock,
      stopPolling: mode === 'solo' ? stop : AbortSignal.abort(),
      deadlines,
      waits: this.#waits,
      blobs: await store.blobs.getAll<Json>(store.db, hashes),
    };
    const abortAll = (): void => deadlines.abortAll();
    for (const signal of [abort, this.#lock.lost]) signal.addEventListener('abort', abortAll);

    // Finished steps are recorded while the batch runs, so that few are repeated after a crash.
    let recording = Promise.resolve();
    const recordSoFar = async (): Promise<void> => {
      const ended = [...this.#unrecorded];
      if (ended.length === 0) return;
      await store.writeIn(this.#scopeOf(ended), async (tx) => {
        await requireLease(tx, this.work.run);
        if (!(await locks.inForce(tx, this.#lock))) throw new Error('the lock has lapsed');
        await this.#record(tx, ended);
      });
      this.#unrecorded = this.#unrecorded.slice(ended.length);
    };
    const timer = setInterval(() => {
      // If this write fails, the outcomes stay in #unrecorded and the stage's last transaction records them.
      recording = recording.then(recordSoFar).catch(() => {});
    }, RECORD_EVERY_MS);

    const unstarted: Operation[] = [];
    const pending = new Map<Operation, Verdict>();
    const mustStop = (): boolean => stop.aborted || this.#lock.isLost();
    const act = async (operation: Operation, earlier?: Verdict): Promise<void> => {
      const { node } = operation;
      const began = performance.now();
      if (mode !== 'watch') this.#waits.begin(node, this.#known.get(node));
      const verdict = await attempt(this.work, operation, this.#known.get(node)?.finalizer, context);
      beginNext();
      if (!verdict) return;
      this.#waits.note(node, verdict);
      verdict.answer ??= earlier?.answer;
      this.#unrecorded.push({ operation, verdict });
      if (verdict.outcome === 'pending') {
        this.hasWaited = true;
        if (mode === 'watch') this.#tellStillPending(operation, context.blobs);
        if (mode === 'batch' && at(this.work.plan.graphs[phase], node).kind === 'quick')
          pending.set(operation, verdict);
        if (earlier) return;
      }
      const outcome = verdict.outcome === 'error' ? 'failed' : verdict.outcome;
      onAttempt?.({ type: operation.record.type, phase, outcome, milliseconds: performance.now() - began });
    };
    const actAgain = async (operation: Operation): Promise<void> => {
      const earlier = pending.get(operation);
      pending.delete(operation);
      // A person can skip a step that has been announced, and only the next activity would carry that out.
      if (mustStop() || this.#waits.isAnnounced(operation.node)) return;
      operation.underWay = true;
      await act(operation, earlier);
    };
    const acting = slots
      .map(operations, async (operation) => (mustStop() ? unstarted.push(operation) : act(operation)))
      .then(() => pollFurther(pending, slots, actAgain));
    // A slice that cannot fill the slots must not keep the next one waiting for a slow call.
    if (operations.length < slots.concurrency) beginNext();
    try {
      await acting;
    } finally {
      clearInterval(timer);
      abort.removeEventListener('abort', abortAll);
      await recording;
    }
    return unstarted;
  }

  #tellStillPending({ record }: Operation, blobs: Map<string, Json>): void {
    const { type, key, name, handle, uid, spec: hash = '' } = record;
    this.listeners.onStillPending(type, { key, name, spec: valueAt(blobs.get(hash), ['spec']), handle, uid });
  }

  async #record(tx: Db, all: { operation: Operation; verdict: Verdict }[]): Promise<void> {
    // Of a step that was polled again, the last verdict counts.
    const verdicts = [...new Map(all.map((each) => [each.operation, each])).values()];
    const announced = verdicts.map(({ operation }) => operation.node).filter(this.#waits.isAnnounced);
    const latest = await readSteps(tx, this.#scope, announced);
    // An error is ignored if a `resume` or `skip` for the step is pending, so that the next attempt can carry that out.
    const ended = verdicts
      .filter(({ operation, verdict }) => verdict.outcome !== 'error' || !latest.get(operation.node)?.request)
      .flatMap(({ operation, verdict }) =>
        this.#judge(operation.node, verdict, operation.record).map((state) => ({ operation, verdict, state })),
      );
    await this.#rules.end(this.work, tx, ended);
    await this.#write(
      tx,
      ended.map(({ state }) => state),
    );
  }

  /** The step's new state, or none if a stuck step is still stuck. An error uses up one of its attempts. */
  #judge(node: number, verdict: Verdict, item: DeclaredThing | undefined): StepState[] {
    const { failures = 0, finalizer } = this.#known.get(node) ?? {};
    const { outcome, reason, cause, permanent, watch } = verdict;
    const since = this.#waits.since(node);
    if (this.request.mode === 'watch' && (outcome === 'error' || !isOver(outcome))) return [];
    if (outcome !== 'error') return [{ node, outcome, reason, cause, failures, finalizer, since }];
    const isLast = permanent || failures + 1 >= (item?.attempts ?? this.work.plan.options.attempts);
    const final = this.request.phase === 'apply' ? 'failed' : 'stuck';
    return [
      { node, outcome: isLast ? final : 'retrying', reason, cause, failures: failures + 1, finalizer, since, watch },
    ];
  }

  async #write(tx: Db, states: StepState[]): Promise<void> {
    const { runtime, run, plan } = this.work;
    await writeSteps(tx, this.#scope, states);
    for (const state of states) {
      this.states.set(state.node, state);
      if (isOver(state.outcome)) this.#waits.end(state.node);
      if (state.outcome !== 'failed' && state.outcome !== 'retrying') continue;
      await runtime.store.append(tx, {
        type: 'item.failed',
        installation: run.installation,
        workflowId: run.workflowId,
        items: [at(plan.graphs[this.request.phase], state.node).name],
        reason: state.reason,
        details: { phase: this.request.phase, attempt: state.failures },
      });
    }
  }

  /** Takes back the intent of steps that never started, so that they are not left dirty. */
  async #withdraw(tx: Db, operations: Operation[]): Promise<void> {
    const records = operations.map(({ record }) => record);
    const fresh = await readRecords(tx, this.work.run.installation, keysOf(records));
    const put = operations.flatMap(({ before }) =>
      before ? [{ ...before, neededBy: fresh.get(before.key)?.neededBy }] : [],
    );
    const drop = operations
      .filter(({ before, isShared, record }) => !before && !isShared && !fresh.get(record.key)?.neededBy)
      .map(({ record }) => record.key);
    await logItems(this.work, tx, 'items.recorded', records, { put, drop });
  }
}
