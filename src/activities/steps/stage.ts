import ms from 'ms';
import type { LimitFunction } from 'p-limit';
import { at, type DeclaredThing } from '../../model/core/index.js';
import { isDone, isOver } from '../../model/plan/index.js';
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
  writeSteps,
} from '../../store/index.js';
import { poll } from '../../support/index.js';
import { leaveStepsOfOthers } from '../item-types.js';
import { logWaves } from '../lifecycle/progress.js';
import { applying } from './apply.js';
import { timeoutOf } from './attempt.js';
import { type CallsContext, callProviders } from './calls.js';
import { holderOf } from './dead-workers.js';
import { deleting } from './delete.js';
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
import type { LastWrite, StageWrites } from './stage-writes.js';
import { Waits } from './waits.js';

const RECORD_EVERY_MS = 1000;
const BUSY_POLL_MS = 200;
const LOCKED = 'another attempt, perhaps of another installation, is acting on it';

/** What the stages of one activity have in common. */
export interface StageContext extends Pick<CallsContext, 'request' | 'interrupts' | 'onStillPending'> {
  writes: StageWrites;
  /** By node, the recorded states. */
  states: Map<number, StepState>;
  /** Called once a stage has written to the store. */
  onBegun(): void;
}

type Called = { operation: Operation; verdict: Verdict };

/**
 * Steps that do not depend on each other. One transaction records all their intents and locks their things. Their
 * outcomes are recorded in bulk: once a second, and at the end.
 */
export class Stage {
  /** A step has been pending, so what was read of the targets before it is too old for the next stage. */
  hasWaited = false;
  readonly #rules: PhaseRules;
  readonly #scope: StepScope;
  readonly #lock = new Lock();
  readonly #waits: Waits;
  readonly #began = Date.now();
  readonly #done = new Set<number>();
  #known = new Map<number, StepState>();
  #unrecorded: Called[] = [];

  constructor(
    readonly work: Work,
    readonly nodes: number[],
    readonly context: StageContext,
  ) {
    const { phase, pass } = context.request;
    this.#rules = phase === 'apply' ? applying : deleting;
    this.#scope = { run: work.run.id, pass: pass.number, phase };
    this.#waits = new Waits(work, this.#scope);
  }

  /** Whether every step has succeeded, so that the next stage may begin. */
  get isDone(): boolean {
    return this.nodes.every((node) => this.#done.has(node) || isDone(this.context.states.get(node)?.outcome));
  }

  /**
   * Calls the providers in the `slots`, and `beginNext` once a slot is free for the next slice. `isWhole`: the stage has no
   * other slice, so its end can be recorded with the beginning of the next stage.
   */
  async run(slots: LimitFunction, beginNext: () => void, isWhole: boolean): Promise<void> {
    const { writes } = this.context;
    const last = await this.#beginAndAct(slots, beginNext).catch(async (error: unknown) => {
      await this.#close();
      throw error;
    });
    if (!last) await this.#close();
    else if (isWhole && this.isDone) writes.putOff(last);
    else await writes.end(last);
  }

  async #beginAndAct(slots: LimitFunction, beginNext: () => void): Promise<LastWrite | undefined> {
    const { runtime, run, plan } = this.work;
    const { writes, interrupts, onBegun } = this.context;
    const keys = this.nodes.map((node) => this.#rules.keyOf(plan, node));
    let isWaiting = false;
    const begin = async (): Promise<Operation[] | undefined> => {
      if (isWaiting && interrupts.stop.aborted) return [];
      const operations = await writes.begin({ keys, work: (tx) => this.#begin(tx) });
      onBegun();
      isWaiting = true;
      return operations;
    };
    const operations = await poll(begin, { everyMs: BUSY_POLL_MS });
    if (operations.length === 0) return undefined;
    const unstarted = await this.#act(operations, slots, beginNext);
    return {
      keys: this.#keysToRecord(this.#unrecorded),
      work: async (tx) => {
        await requireLease(tx, run);
        if (!(await runtime.locks.unlock(tx, this.#lock)))
          throw new Error('The worker lost its lock; the steps run again.');
        await this.#record(tx, this.#unrecorded);
        await this.#withdraw(tx, unstarted);
      },
      close: () => this.#close(),
    };
  }

  #close(): Promise<void> {
    this.work.runtime.locks.stopRenewing(this.#lock);
    return this.#waits.close();
  }

  /** Records the intents and takes the lock. Returns undefined if the caller should wait for another attempt's lock. */
  async #begin(tx: Db): Promise<Operation[] | undefined> {
    const { runtime, run, plan } = this.work;
    const { mode, phase, finishedWaves } = this.context.request;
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
      if (state && !isWanted) this.context.states.set(node, state);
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
  #keysToRecord(called: Called[]): string[] {
    return this.context.request.phase === 'apply' ? called.map(({ operation }) => operation.record.key) : [];
  }

  #noteBusy(node: number, reason: string | undefined): void {
    this.#waits.begin(node, this.#known.get(node));
    this.#waits.note(node, { outcome: 'busy', reason });
  }

  /** Finished steps are recorded while the others are at work, so that few are repeated after a crash. */
  async #act(operations: Operation[], slots: LimitFunction, beginNext: () => void): Promise<Operation[]> {
    let recording = Promise.resolve();
    const timer = setInterval(() => {
      // If this write fails, the outcomes stay in #unrecorded and the stage's last transaction records them.
      recording = recording.then(() => this.#recordSoFar()).catch(() => {});
    }, RECORD_EVERY_MS);
    try {
      return await callProviders(operations, {
        ...this.context,
        work: this.work,
        rules: this.#rules,
        lock: this.#lock,
        waits: this.#waits,
        known: this.#known,
        slots,
        beginNext,
        onVerdict: (operation, verdict) => {
          this.#unrecorded.push({ operation, verdict });
          this.hasWaited ||= verdict.outcome === 'pending';
          if (verdict.outcome !== 'error' && isDone(verdict.outcome)) this.#done.add(operation.node);
        },
      });
    } finally {
      clearInterval(timer);
      await recording;
    }
  }

  async #recordSoFar(): Promise<void> {
    const { runtime, run } = this.work;
    const called = [...this.#unrecorded];
    if (called.length === 0) return;
    await runtime.store.writeIn({ installation: run.installation, keys: this.#keysToRecord(called) }, async (tx) => {
      await requireLease(tx, run);
      if (!(await runtime.locks.inForce(tx, this.#lock))) throw new Error('the lock has lapsed');
      await this.#record(tx, called);
    });
    this.#unrecorded = this.#unrecorded.slice(called.length);
  }

  async #record(tx: Db, all: Called[]): Promise<void> {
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
    if (this.context.request.mode === 'watch' && (outcome === 'error' || !isOver(outcome))) return [];
    if (outcome !== 'error') return [{ node, outcome, reason, cause, failures, finalizer, since }];
    const isLast = permanent || failures + 1 >= (item?.attempts ?? this.work.plan.options.attempts);
    const final = this.context.request.phase === 'apply' ? 'failed' : 'stuck';
    return [
      { node, outcome: isLast ? final : 'retrying', reason, cause, failures: failures + 1, finalizer, since, watch },
    ];
  }

  async #write(tx: Db, states: StepState[]): Promise<void> {
    const { runtime, run, plan } = this.work;
    await writeSteps(tx, this.#scope, states);
    for (const state of states) {
      this.context.states.set(state.node, state);
      if (isOver(state.outcome)) this.#waits.end(state.node);
      if (state.outcome !== 'failed' && state.outcome !== 'retrying') continue;
      await runtime.store.append(tx, {
        type: 'item.failed',
        installation: run.installation,
        workflowId: run.workflowId,
        items: [at(plan.graphs[this.context.request.phase], state.node).name],
        reason: state.reason,
        details: { phase: this.context.request.phase, attempt: state.failures },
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
