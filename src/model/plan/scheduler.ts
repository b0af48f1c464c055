import { at, type Graph, inDegrees, nodesWhere, reach } from '../core/index.js';
import {
  blocksOthers,
  deriveWaves,
  hasStep,
  isDone,
  isOver,
  levelsOfNodes,
  type StepNode,
  type StepResult,
  type Waves,
} from './steps.js';

/**
 * Decides which steps of a phase may start, by counting unfinished prerequisites. With `inWaves`, the earlier levels
 * are one more prerequisite. A whole phase costs time linear in its nodes plus edges.
 *
 * A stuck or failed result cannot be undone. To retry such a step, make a new Scheduler without that result.
 */
export class Scheduler {
  /** The result of each step so far, including orphans that are held because another held orphan depends on them. */
  readonly results = new Map<number, StepResult>();
  readonly #graph: Graph;
  readonly #waves: Waves;
  readonly #waitingFor: Int32Array;
  readonly #blocked: Uint8Array<ArrayBuffer>;
  readonly #closed: Uint8Array;
  /** By level: how many steps can still run, how many are not done or held, and which wait only for their level. */
  readonly #open: number[];
  readonly #unfinished: number[];
  readonly #parked: number[][];
  #arrived: number[] = [];
  #depth: Int32Array | undefined;
  #front = 0;
  #finishedLevels = 0;

  constructor(
    readonly nodes: StepNode[],
    readonly inWaves: boolean,
    known: Iterable<StepResult> = [],
  ) {
    this.#graph = nodes.map((node) => node.next);
    this.#waves = deriveWaves(nodes);
    this.#waitingFor = inDegrees(this.#graph);
    this.#blocked = new Uint8Array(nodes.length);
    this.#closed = new Uint8Array(nodes.length);
    this.#open = this.#waves.steps.map((steps) => steps.length);
    this.#unfinished = [...this.#open];
    this.#parked = this.#waves.steps.map(() => []);
    this.#arrive(nodesWhere(nodes, (node) => this.#waitingFor[node] === 0));
    for (const result of known) this.record(result);
  }

  /** The steps that have become free to start since the last call. */
  take(): number[] {
    let free = this.#arrived;
    this.#arrived = [];
    if (this.inWaves) {
      for (const node of free) at(this.#parked, this.#levelOf(node)).push(node);
      free = this.#parked[this.#frontLevel()]?.splice(0) ?? [];
    }
    return free.filter((node) => !this.#closed[node]);
  }

  /** Makes `take` return an unfinished step again, as soon as its prerequisites are met. */
  offerAgain(node: number): void {
    if (this.#waitingFor[node] === 0) this.#arrived.push(node);
  }

  record(result: StepResult): void {
    const { node, outcome } = result;
    if (this.isOver(node)) return;
    this.results.set(node, result);
    if (blocksOthers(outcome)) {
      for (const blocked of reach(this.#graph, [node], this.#blocked)) this.#close(blocked);
    } else if (isDone(outcome)) {
      this.#finish([node]);
    } else if (outcome === 'held') {
      this.#holdBehind(node);
    }
  }

  isOver(node: number): boolean {
    return isOver(this.results.get(node)?.outcome);
  }

  /**
   * Returns the steps of the next levels, up to the first level that `fits` rejects. If no step is running, the caller
   * may run these levels one after another without asking again.
   */
  levelsAhead(fits: (steps: number[]) => boolean): number[][] {
    const ahead: number[][] = [];
    for (let level = this.#frontLevel(); level < this.#open.length; level++) {
      if (this.#open[level] === 0) continue;
      for (const steps of this.#stagesOf(at(this.#waves.steps, level).filter((node) => !this.#closed[node]))) {
        if (!fits(steps)) return ahead;
        ahead.push(steps);
      }
    }
    return ahead;
  }

  /** Returns the number of the node's wave, counted from 1. */
  waveOf(node: number): number {
    return at(this.#waves.wavesBefore, this.#levelOf(node)) + 1;
  }

  /** How many of the first waves have nothing left to do, and nothing stuck. */
  get finishedWaves(): number {
    while (this.#unfinished[this.#finishedLevels] === 0) this.#finishedLevels++;
    return at(this.#waves.wavesBefore, this.#finishedLevels);
  }

  /** Returns the unfinished steps that wait for this one. Paths through nodes in `seen` are ignored. */
  stepsBehind(node: number, seen?: Uint8Array<ArrayBuffer>): number[] {
    return reach(this.#graph, at(this.#graph, node), seen).filter(
      (other) => hasStep(at(this.nodes, other)) && !this.isOver(other),
    );
  }

  /** Splits the steps of one level into those that can run at once. Only a level with blocks has several such stages. */
  #stagesOf(steps: number[]): number[][] {
    if (steps.every((node) => at(this.nodes, node).block === undefined)) return [steps];
    this.#depth ??= levelsOfNodes(this.nodes).level;
    const stages: number[][] = [];
    for (const node of steps) {
      const depth = at(this.#depth, node);
      stages[depth] ??= [];
      stages[depth].push(node);
    }
    return stages.filter(Boolean);
  }

  #levelOf(node: number): number {
    return at(this.#waves.level, node);
  }

  #frontLevel(): number {
    while (this.#open[this.#front] === 0) this.#front++;
    return this.#front;
  }

  #close(node: number): void {
    if (this.#closed[node] || !hasStep(at(this.nodes, node))) return;
    this.#closed[node] = 1;
    this.#open[this.#levelOf(node)] = at(this.#open, this.#levelOf(node)) - 1;
  }

  #finish(nodes: number[]): void {
    for (const node of nodes) {
      this.#close(node);
      this.#unfinished[this.#levelOf(node)] = at(this.#unfinished, this.#levelOf(node)) - 1;
    }
    // A held step can end before its prerequisites have. The steps behind it must still wait for those.
    this.#arrive(nodes.filter((node) => this.#waitingFor[node] === 0));
  }

  #holdBehind(root: number): void {
    const staying = new Set([root]);
    const newlyHeld = [root];
    for (const holder of staying) {
      const { name, holds = [] } = at(this.nodes, holder);
      for (const node of holds) {
        if (staying.has(node) || this.isOver(node)) continue;
        staying.add(node);
        if (!hasStep(at(this.nodes, node))) continue;
        this.results.set(node, { node, outcome: 'held', reason: `${name} is held and depends on it` });
        newlyHeld.push(node);
      }
    }
    this.#finish(newlyHeld);
  }

  /** Queues the steps whose prerequisites are met. A node with no step left to run unblocks its successors at once. */
  #arrive(nodes: number[]): void {
    for (const node of nodes) {
      const outcome = this.results.get(node)?.outcome;
      if (hasStep(at(this.nodes, node)) && !isDone(outcome) && outcome !== 'held') {
        this.#arrived.push(node);
        continue;
      }
      for (const next of at(this.#graph, node)) {
        this.#waitingFor[next] = at(this.#waitingFor, next) - 1;
        if (this.#waitingFor[next] === 0) nodes.push(next);
      }
    }
  }
}
