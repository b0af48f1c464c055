import { at, listNames } from '../model/core/index.js';
import type { Phase, Scheduler } from '../model/plan/index.js';
import type { Sizes, StepsRequest } from '../model/run/index.js';

/** The steps that one `runSteps` activity runs. */
export interface Job extends Pick<StepsRequest, 'stages' | 'mode' | 'width'> {
  /** How much of `--concurrency` it takes up. A step that only waits for its target takes none. */
  slots: number;
}

/** Groups steps into activities: quick steps run in batches, and a slow, waiting or failed step gets one to itself. */
export class JobQueue {
  #quick: number[] = [];
  #slow: number[] = [];
  #failed: number[] = [];
  #waiting: number[] = [];
  readonly #queued = new Set<number>();

  constructor(
    readonly scheduler: Scheduler,
    readonly concurrency: number,
    /** Whether many slow steps may share an activity. Not with `--schedule eager`: a batch reports only at its end. */
    readonly batchesSlow: boolean,
    readonly sizes: Sizes,
  ) {}

  add(node: number): void {
    if (this.#queued.has(node)) return;
    this.#queued.add(node);
    const outcome = this.scheduler.results.get(node)?.outcome;
    if (outcome === 'retrying') this.#failed.push(node);
    else if (outcome === 'pending' || outcome === 'busy') this.#waiting.push(node);
    else (this.#isQuick(node) ? this.#quick : this.#slow).push(node);
  }

  /** The jobs to start beside those that are running. */
  next(running: Job[]): Job[] {
    const jobs: Job[] = [];
    let free = this.concurrency - running.reduce((sum, job) => sum + job.slots, 0);
    const solo = (node: number, slots: number): Job => ({ stages: [[node]], mode: 'solo', width: 1, slots });
    const batch = (stages: number[][], perSlot = 1): void => {
      const width = Math.min(free * perSlot, Math.max(...stages.map((stage) => stage.length)));
      const slots = Math.ceil(width / perSlot);
      jobs.push({ stages, mode: 'batch', width, slots });
      free -= slots;
    };

    const waitingRoom =
      this.sizes.waitingSolos - running.filter((job) => job.mode === 'solo' && job.slots === 0).length;
    for (const node of this.#waiting.splice(0, waitingRoom)) jobs.push(solo(node, 0));
    // A failed step keeps its slot during its backoff, so half of the slots are kept for the steps that have not failed.
    const others = this.#quick.length + this.#slow.length > 0 ? Math.ceil(this.concurrency / 2) : 0;
    for (const node of this.#failed.splice(0, Math.max(0, free - others))) {
      jobs.push(solo(node, 1));
      free--;
    }
    if (this.batchesSlow && this.#slow.length > this.sizes.slowSolos && free * 2 > this.concurrency) {
      batch([this.#slow.splice(0, this.sizes.slowBatch)]);
    }
    for (const node of this.#slow.splice(0, free)) {
      jobs.push(solo(node, 1));
      free--;
    }
    if (free > 0 && this.#quick.length > 0) {
      const isAlone = jobs.length === 0 && running.every((job) => job.mode === 'watch') && this.#failed.length === 0;
      const ahead = isAlone ? this.#quickLevelsAhead() : [];
      const { quickBatch, quickPerSlot } = this.sizes;
      batch(ahead.length > 1 ? this.#taken(ahead) : [this.#quick.splice(0, quickBatch)], quickPerSlot);
    }
    for (const node of jobs.flatMap((job) => job.stages.flat())) this.#queued.delete(node);
    return jobs;
  }

  /** Levels of quick steps share one activity, or a long chain would cost one for each link. */
  #quickLevelsAhead(): number[][] {
    const { quickBatch, quickStepsAhead } = this.sizes;
    let [levels, total] = [0, 0];
    return this.scheduler.levelsAhead((steps) => {
      levels++;
      total += steps.length;
      const fits = steps.length <= quickBatch && levels <= quickBatch && total <= quickStepsAhead;
      return fits && steps.every((node) => this.#isQuick(node) && !this.scheduler.results.has(node));
    });
  }

  #taken(stages: number[][]): number[][] {
    const taken = new Set(stages.flat());
    this.#quick = this.#quick.filter((node) => !taken.has(node));
    return stages;
  }

  #isQuick(node: number): boolean {
    return at(this.scheduler.nodes, node).kind !== 'slow';
  }
}

/** What the Temporal UI shows beside the activity. */
export function summaryOf({ stages, mode }: Job, phase: Phase, scheduler: Scheduler): string {
  const nodes = stages.flat();
  const names = listNames(
    nodes.map((node) => at(scheduler.nodes, node).name),
    2,
  );
  if (phase === 'apply') return `Apply ${names}`;
  const waves = nodes.map((node) => scheduler.waveOf(node));
  const [first, last] = [Math.min(...waves), Math.max(...waves)];
  return `${first === last ? `Wave ${first}` : `Waves ${first} to ${last}`}: ${mode === 'watch' ? 'watch' : 'delete'} ${names}`;
}
