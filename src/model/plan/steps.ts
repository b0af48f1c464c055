import { at, levels } from '../core/index.js';

export type Phase = 'apply' | 'delete';

/**
 * A `quick` or `slow` node calls a provider, and an `abandon` node only edits the inventory. A `held` node counts as an
 * orphan in the waves but has no step.
 */
export type NodeKind = 'quick' | 'slow' | 'abandon' | 'held' | typeof WAYPOINT;

/**
 * The kind of a node that has no step and only connects the nodes around it: a survivor, an unchanged thing or a group.
 * Stored plans and workflow histories contain the value, so it cannot change.
 */
export const WAYPOINT = 'pass';

/** All that a workflow knows about a thing. A node is identified by its index in the phase's list. */
export interface StepNode {
  name: string;
  kind: NodeKind;
  /** The nodes that wait for this one. */
  next: number[];
  /** The orphans that have to stay if this one does. */
  holds?: number[];
  /** The orphan is deleted before the applies. */
  first?: true;
}

export const hasStep = ({ kind }: StepNode): boolean => kind !== 'held' && kind !== WAYPOINT;

/** A `pending`, `busy` or `retrying` step has not ended. It continues in an activity of its own. */
export type Outcome = DoneOutcome | 'held' | 'stuck' | 'failed' | 'pending' | 'busy' | 'retrying';
type DoneOutcome = 'applied' | 'unchanged' | 'deleted' | 'released' | 'abandoned';

const DONE: ReadonlySet<Outcome | undefined> = new Set(['applied', 'unchanged', 'deleted', 'released', 'abandoned']);

export const isDone = (outcome: Outcome | undefined): boolean => DONE.has(outcome);
export const blocksOthers = (outcome: Outcome | undefined): boolean => outcome === 'stuck' || outcome === 'failed';
export const isOver = (outcome: Outcome | undefined): boolean =>
  isDone(outcome) || blocksOthers(outcome) || outcome === 'held';

export interface StepResult {
  node: number;
  outcome: Outcome;
  reason?: string;
  /** The deletion is stuck because it timed out while the target was still working, so it may yet finish. */
  watch?: true;
}

export interface Waves {
  /** Each node's level: the number of orphans on the longest path that leads to it. */
  level: Int32Array;
  previous: Int32Array;
  /** The steps of each level. */
  steps: number[][];
  /** For each level, how many waves lie before it. A level in which nothing is deleted is no wave. */
  wavesBefore: number[];
}

export function deriveWaves(nodes: StepNode[]): Waves {
  const graph = nodes.map((node) => node.next);
  const { level, previous } = levels(graph, (node) => at(nodes, node).kind !== WAYPOINT);
  const steps: number[][] = [];
  nodes.forEach((node, index) => {
    if (!hasStep(node)) return;
    while (steps.length <= at(level, index)) steps.push([]);
    at(steps, at(level, index)).push(index);
  });
  const wavesBefore = [0];
  for (const members of steps) {
    const isWave = members.some((member) => at(nodes, member).kind !== 'abandon');
    wavesBefore.push(at(wavesBefore, wavesBefore.length - 1) + (isWave ? 1 : 0));
  }
  return { level, previous, steps, wavesBefore };
}

/** The nodes that are really deleted, wave by wave. */
export const deletionWaves = (nodes: StepNode[], { steps }: Waves): number[][] =>
  steps.map((level) => level.filter((node) => at(nodes, node).kind !== 'abandon')).filter((wave) => wave.length > 0);
