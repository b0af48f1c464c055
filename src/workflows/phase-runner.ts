import { ActivityFailure, ApplicationFailure, CancellationScope, condition } from '@temporalio/workflow';
import { at, listNames } from '../model/core/index.js';
import {
  blocksOthers,
  deletingOnly,
  hasFirstDeletions,
  hasStep,
  isDone,
  type Phase,
  Scheduler,
  type StepNode,
  type StepResult,
  type Timing,
} from '../model/plan/index.js';
import {
  type ActivityNews,
  atWork,
  blockedBy,
  type GraphPage,
  LEASE_LOST,
  type PassRef,
  type RunEvent,
  type RunReport,
  rollbackObjection,
  type StepWait,
  type StuckStep,
  withOutcomes,
} from '../model/run/index.js';
import { activities } from './activities.js';
import { continueUnlessStopped } from './continue-as-new.js';
import { type Job, JobQueue, summaryOf } from './jobs.js';
import type { LivePhase, RunKeeper } from './run.js';
import type { SignalDesk } from './signal-desk.js';
import { isPast01 } from './version.js';

interface PhaseOfPass {
  run: RunKeeper;
  desk: SignalDesk;
  pass: PassRef;
  phase: Phase;
  /** For deletions: whether they are those before the applies, or the usual ones after them. */
  timing?: Timing;
}

const ACTIVE_SHOWN = 10;
// Finding what a step blocks takes time linear in the graph, so it is done only for the first few waiting steps.
const BLOCKS_FOR = 10;
const BLOCKS_SHOWN = 50;
// Describing the run for the UI takes time linear in its graph, so it happens at most about this often in a phase.
const DESCRIPTIONS_A_PHASE = 50;

/** Fans out the steps of one phase as activities, each as soon as the scheduler lets it start. */
export class PhaseRunner implements LivePhase {
  readonly run: RunKeeper;
  readonly #desk: SignalDesk;
  readonly #pass: PassRef;
  readonly #phase: Phase;
  /** The waves that progress and history count are those after the applies. */
  readonly #countsWaves: boolean;
  readonly #jobs = new Map<Job, CancellationScope>();
  readonly #inFlight = new Set<number>();
  /** Stuck deletions, or failed applies. */
  readonly #blocking = new Map<number, StepResult>();
  /** What each long-running step waits for, as its activity has reported. */
  readonly #waits = new Map<number, StepWait>();
  /** The same for the steps that have only begun to wait. */
  readonly #briefWaits = new Map<number, StepWait>();
  readonly #steps: number;
  /** Orphans that are only abandoned can come after the last wave, and count as part of it. */
  readonly #waves: number;
  #checkStuckNow = false;
  #scheduler!: Scheduler;
  #queue!: JobQueue;
  #finished: { job: Job; results: StepResult[] }[] = [];
  #error: unknown;
  #described = -Infinity;

  /** Reads the rest of the phase's graph. `first` is its first page, if the caller has it. */
  static async load(where: PhaseOfPass, first: GraphPage | undefined): Promise<PhaseRunner> {
    const { run, pass, phase, timing = 'last' } = where;
    const read = (from: number): Promise<GraphPage> =>
      activities('Read the graph').readGraph({ run: run.ref, pass, phase, from });
    const { nodes, results, total } = first ?? (await read(0));
    while (nodes.length < total) {
      const page = await read(nodes.length);
      nodes.push(...page.nodes);
      results.push(...page.results);
    }
    run.markGraphLoaded();
    if (!hasFirstDeletions(nodes)) return new PhaseRunner(where, nodes, results);
    const own = deletingOnly(nodes, timing);
    return new PhaseRunner(
      where,
      own,
      results.filter(({ node }) => hasStep(at(own, node))),
    );
  }

  constructor(
    { run, desk, pass, phase, timing }: PhaseOfPass,
    readonly nodes: StepNode[],
    known: StepResult[],
  ) {
    this.run = run;
    this.#desk = desk;
    this.#pass = pass;
    this.#phase = phase;
    this.#countsWaves = phase === 'delete' && timing !== 'first';
    this.#steps = nodes.filter(hasStep).length;
    this.#schedule(known);
    this.#waves = nodes.reduce(
      (last, { kind }, node) =>
        kind === 'quick' || kind === 'slow' ? Math.max(last, this.#scheduler.waveOf(node)) : last,
      0,
    );
    // The first call of `patched` writes a marker to the history. Here it has a fixed place, unlike in a signal handler.
    isPast01();
    run.live = this;
  }

  /**
   * Returns undefined once every step is done or held, and otherwise the event that ended the phase early. It waits for
   * a stuck deletion for as long as it takes.
   */
  async runToEnd(): Promise<RunEvent | undefined> {
    const { run } = this;
    for (;;) {
      await this.#desk.settle();
      if (this.#checkStuckNow) {
        this.#checkStuckNow = false;
        await this.stopWatching();
      }
      this.#absorb();
      if (this.#blocking.size > 0 && run.settings.onFailure === 'rollback' && !rollbackObjection(run.state)) {
        run.requestStop({ kind: 'roll-back', requested: false, reason: this.#describeBlocking() });
      }
      if (run.state.stop || run.hasLongHistory) {
        await this.#stop(() => true);
        if (!run.state.stop) await continueUnlessStopped(run, this.#desk);
        if (!run.state.stop) continue;
        return { type: 'stopped' };
      }

      this.#startJobs();
      const isWorking = [...this.#jobs.keys()].some(({ mode }) => mode !== 'watch');
      if (!isWorking && this.#blocking.size === 0) return undefined;
      if (!isWorking && this.#phase === 'apply') return { type: 'apply-failed', reason: this.#describeBlocking() };
      await run.setStuck(!isWorking);
      this.#publish();
      await condition(() => this.#finished.length > 0 || this.#checkStuckNow || run.needsAttention);
    }
  }

  stuck(): StuckStep[] {
    const stuck = this.#phase === 'delete' ? [...this.#blocking.keys()] : [];
    return [
      ...stuck.map((node) => ({ node, name: this.#nameOf(node) })),
      ...this.#waiting().map(([node]) => ({ node, name: this.#nameOf(node), waitingIn: this.#phase })),
    ];
  }

  hear(news: ActivityNews): void {
    if (news.wake) this.#checkStuckNow = true;
    const [waits, known] = news.waits ? [news.waits, this.#waits] : [news.briefWaits, this.#briefWaits];
    if (waits?.pass !== this.#pass.number || waits.phase !== this.#phase) return;
    for (const { node, ...wait } of waits.steps) if (this.#inFlight.has(node)) known.set(node, wait);
  }

  stopWatching(): Promise<void> {
    return this.#stop(({ mode }) => mode === 'watch');
  }

  revise(results: StepResult[]): void {
    const known = new Map(this.#scheduler.results);
    for (const result of results) {
      known.set(result.node, result);
      for (const waits of [this.#waits, this.#briefWaits]) waits.delete(result.node);
    }
    this.#schedule([...known.values()]);
  }

  describe(report: RunReport): RunReport {
    const scheduler = this.#scheduler;
    const active = [...this.#jobs.keys()].flatMap(({ mode, stages }) => (mode === 'watch' ? [] : (stages[0] ?? [])));
    const waves = this.#countsWaves ? active.map((node) => scheduler.waveOf(node)) : [];
    const done = [...scheduler.results.values()].filter(({ outcome }) => isDone(outcome) || outcome === 'held').length;
    const progress = {
      phase: this.#phase,
      done,
      total: this.#steps,
      wave:
        waves.length > 0 ? waves.reduce((first, wave) => Math.min(first, wave), this.#waves) || undefined : undefined,
      active: active.slice(0, ACTIVE_SHOWN).map((node) => this.#nameOf(node)),
      ...atWork(this.nodes, active, (node) => (this.#waits.get(node) ?? this.#briefWaits.get(node))?.reason),
    };
    // The last stuck orphan may have disappeared by itself before the run could record that it is running again.
    const state = report.state === 'stuck' && this.#blocking.size === 0 ? 'running' : report.state;
    const waiting = this.#waiting().map(([node, { reason, cause, unskippable }], index) => {
      const behind = index < BLOCKS_FOR ? scheduler.stepsBehind(node) : [];
      const blocks = blockedBy(this.nodes, node, behind).slice(0, BLOCKS_SHOWN);
      return { item: this.#nameOf(node), reason, cause, unskippable, blocks };
    });
    return { ...this.addOutcomes(report), state, progress, waiting };
  }

  addOutcomes(report: RunReport): RunReport {
    return withOutcomes(report, this.#phase, this.#scheduler);
  }

  #waiting(): [node: number, wait: StepWait][] {
    return [...this.#waits].filter(([node]) => !this.#scheduler.isOver(node));
  }

  #schedule(known: StepResult[]): void {
    const { schedule, concurrency } = this.run.settings;
    const isEager = this.#phase === 'delete' && schedule === 'eager';
    this.#scheduler = new Scheduler(this.nodes, this.#phase === 'delete' && !isEager, known);
    this.#queue = new JobQueue(this.#scheduler, concurrency, !isEager, this.run.sizes);
    this.#blocking.clear();
    for (const result of known) if (blocksOthers(result.outcome)) this.#blocking.set(result.node, result);
    this.#described = -Infinity;
  }

  #startJobs(): void {
    for (const node of this.#scheduler.take()) if (!this.#inFlight.has(node)) this.#queue.add(node);
    for (const job of this.#queue.next([...this.#jobs.keys()])) this.#start(job);
    const unwatched = [...this.#blocking.values()].filter(({ node, watch }) => watch && !this.#inFlight.has(node));
    if (this.#phase === 'apply' || unwatched.length === 0) return;
    const nodes = unwatched.slice(0, this.run.sizes.watchBatch).map(({ node }) => node);
    this.#start({ stages: [nodes], mode: 'watch', width: this.run.settings.concurrency, slots: 0 });
    this.#startJobs();
  }

  #start(job: Job): void {
    const { run } = this;
    const { stages, mode, width } = job;
    const scope = new CancellationScope();
    this.#jobs.set(job, scope);
    for (const node of stages.flat()) this.#inFlight.add(node);
    const request = {
      run: run.ref,
      pass: this.#pass,
      phase: this.#phase,
      stages,
      mode,
      width,
      finishedWaves: run.finishedWaves,
    };
    scope
      .run(() => activities(summaryOf(job, this.#phase, this.#scheduler)).runSteps(request))
      .catch((error: unknown): StepResult[] => {
        // A cancelled job returns no results. They are in the store, where the next job for those steps reads them.
        const cause = error instanceof ActivityFailure ? error.cause : undefined;
        if (!scope.consideredCancelled || (cause instanceof ApplicationFailure && cause.type === LEASE_LOST))
          this.#error = error;
        return [];
      })
      .then((results) => this.#finished.push({ job, results }));
  }

  /** Hands the finished jobs' results to the scheduler, and queues again what they left unfinished. */
  #absorb(): void {
    if (this.#error) throw this.#error;
    for (const { job, results } of this.#finished.splice(0)) {
      this.#jobs.delete(job);
      const nodes = job.stages.flat();
      for (const node of nodes) this.#inFlight.delete(node);
      if (job.mode === 'watch') {
        if (results.length > 0) this.revise(results);
        continue;
      }
      for (const result of results) {
        this.#scheduler.record(result);
        if (blocksOthers(result.outcome)) this.#blocking.set(result.node, result);
      }
      for (const node of nodes) if (!this.#scheduler.isOver(node)) this.#scheduler.offerAgain(node);
    }
    if (this.#countsWaves) this.run.finishedWaves = this.#scheduler.finishedWaves;
  }

  async #stop(applies: (job: Job) => boolean): Promise<void> {
    const stopping = [...this.#jobs].filter(([job]) => applies(job));
    for (const [, scope] of stopping) scope.cancel();
    await condition(() => stopping.every(([job]) => this.#finished.some((finished) => finished.job === job)));
    this.#absorb();
  }

  #publish(): void {
    const known = this.#scheduler.results.size;
    if (known - this.#described < Math.floor(this.#steps / DESCRIPTIONS_A_PHASE)) return;
    this.#described = known;
    this.run.publish();
  }

  #describeBlocking(): string {
    const [first] = this.#blocking.values();
    const names = listNames([...this.#blocking.keys()].map((node) => this.#nameOf(node)));
    return `${this.#phase === 'apply' ? 'could not apply' : 'could not delete'} ${names}: ${first?.reason}`;
  }

  #nameOf(node: number): string {
    return at(this.nodes, node).name;
  }
}
