import { ActivityFailure, ApplicationFailure, CancellationScope, condition } from '@temporalio/workflow';
import { at, listNames } from '../model/core/index.js';
import {
  blocksOthers,
  hasStep,
  isDone,
  type Phase,
  Scheduler,
  type StepNode,
  type StepResult,
} from '../model/plan/index.js';
import type { GraphPage, PassRef, RunReport } from '../model/run/index.js';
import { LEASE_LOST, withOutcomes } from '../model/run/index.js';
import { activities } from './activities.js';
import { type Job, JobQueue, summaryOf } from './jobs.js';
import type { Ending, LivePhase, Run } from './run.js';

const ACTIVE_SHOWN = 10;
const WATCHED_AT_ONCE = 1000;
// Describing the run is linear in its graph, so a large one is described again only every so many steps.
const DESCRIPTIONS_A_PHASE = 50;

/** Fans out the steps of one phase as activities, each as soon as the scheduler lets it start. */
export class PhaseRunner implements LivePhase {
  readonly #phase: Phase;
  readonly #jobs = new Map<Job, CancellationScope>();
  readonly #inFlight = new Set<number>();
  /** Stuck deletions, or failed applies. */
  readonly #blocking = new Map<number, StepResult>();
  readonly #steps: number;
  #scheduler!: Scheduler;
  #queue!: JobQueue;
  #finished: { job: Job; results: StepResult[] }[] = [];
  #error: unknown;
  #described = -Infinity;

  static async load(run: Run, first: GraphPage | undefined): Promise<PhaseRunner> {
    const request = { run: run.ref, pass: run.pass as PassRef, phase: run.phase };
    const read = (from: number): Promise<GraphPage> => activities('Read the graph').readGraph({ ...request, from });
    const { nodes, results, total } = first ?? (await read(0));
    while (nodes.length < total) {
      const page = await read(nodes.length);
      nodes.push(...page.nodes);
      results.push(...page.results);
    }
    run.markLoaded();
    return new PhaseRunner(run, nodes, results);
  }

  constructor(
    readonly run: Run,
    readonly nodes: StepNode[],
    known: StepResult[],
  ) {
    this.#phase = run.phase;
    this.#steps = nodes.filter(hasStep).length;
    this.#schedule(known);
    run.live = this;
  }

  /** Answers nothing where every step is done or held. A stuck deletion is waited for, for as long as it takes. */
  async runToEnd(): Promise<Ending | undefined> {
    const { run } = this;
    for (;;) {
      await run.settleSignals();
      this.#absorb();
      const { onFailure } = run.settings;
      if (this.#blocking.size > 0 && onFailure === 'rollback' && run.next.kind === 'update') {
        run.interruption ??= { state: 'rolled-back', reason: this.#describeBlocking() };
      }
      if (run.interruption || run.isLong) {
        await this.#stop(() => true);
        if (!run.interruption) await run.continueAsNew();
        return run.interruption;
      }

      this.#startJobs();
      const isWorking = [...this.#jobs.keys()].some(({ mode }) => mode !== 'watch');
      if (!isWorking && this.#blocking.size === 0) return undefined;
      if (!isWorking && this.#phase === 'apply') return { state: 'failed', reason: this.#describeBlocking() };
      await run.enter(isWorking ? 'running' : 'stuck');
      this.#publish();
      await condition(() => this.#finished.length > 0 || run.hasNews);
    }
  }

  stuck(): { node: number; name: string }[] {
    return this.#phase === 'delete'
      ? [...this.#blocking.keys()].map((node) => ({ node, name: this.#nameOf(node) }))
      : [];
  }

  stopWatching(): Promise<void> {
    return this.#stop(({ mode }) => mode === 'watch');
  }

  revise(results: StepResult[]): void {
    const known = new Map(this.#scheduler.results);
    for (const result of results) known.set(result.node, result);
    this.#schedule([...known.values()]);
  }

  describe(report: RunReport): RunReport {
    const scheduler = this.#scheduler;
    const active = [...this.#jobs.keys()].flatMap(({ mode, stages }) => (mode === 'watch' ? [] : (stages[0] ?? [])));
    const waves = this.#phase === 'delete' ? active.map((node) => scheduler.waveOf(node)) : [];
    const done = [...scheduler.results.values()].filter(({ outcome }) => isDone(outcome) || outcome === 'held').length;
    const progress = {
      phase: this.#phase,
      done,
      total: this.#steps,
      wave: waves.length > 0 ? waves.reduce((first, wave) => Math.min(first, wave)) : undefined,
      active: active.slice(0, ACTIVE_SHOWN).map((node) => this.#nameOf(node)),
    };
    // The last stuck item may have gone by itself, which the run has yet to record.
    const state = report.state === 'stuck' && this.#blocking.size === 0 ? 'running' : report.state;
    return { ...withOutcomes(report, this.#phase, scheduler), state, progress };
  }

  #schedule(known: StepResult[]): void {
    const { schedule, concurrency } = this.run.settings;
    const isEager = this.#phase === 'delete' && schedule === 'eager';
    this.#scheduler = new Scheduler(this.nodes, this.#phase === 'delete' && !isEager, known);
    this.#queue = new JobQueue(this.#scheduler, concurrency, !isEager);
    this.#blocking.clear();
    for (const result of known) if (blocksOthers(result.outcome)) this.#blocking.set(result.node, result);
    this.#described = -Infinity;
  }

  #startJobs(): void {
    for (const node of this.#scheduler.take()) if (!this.#inFlight.has(node)) this.#queue.add(node);
    for (const job of this.#queue.next([...this.#jobs.keys()])) this.#start(job);
    const unwatched = [...this.#blocking.values()].filter(({ node, watch }) => watch && !this.#inFlight.has(node));
    if (this.#phase === 'apply' || unwatched.length === 0) return;
    const nodes = unwatched.slice(0, WATCHED_AT_ONCE).map(({ node }) => node);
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
      pass: run.pass as PassRef,
      phase: this.#phase,
      stages,
      mode,
      width,
      finishedWaves: run.finishedWaves,
    };
    scope
      .run(() => activities(summaryOf(job, this.#phase, this.#scheduler)).runSteps(request))
      .catch((error: unknown): StepResult[] => {
        // A job that was stopped reports nothing. What it had done is in the store, where the next one finds it.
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
    if (this.#phase === 'delete') this.run.finishedWaves = this.#scheduler.finishedWaves;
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
