import { at, type Cause, type Levels, levels } from '../core/index.js';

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
  /** The steps that are held if this one is: orphans that have to stay, or applies that wait for the next plan. */
  holds?: number[];
  /** The orphan is deleted before the applies. */
  first?: true;
  /** The name of the unit that it is part of. Reports show that in its place. */
  unit?: string;
  /** Nodes with the same block are in one wave, in which their edges set the order. It is one of these nodes. */
  block?: number;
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
  cause?: Cause;
  /** The deletion is stuck because it timed out while the target was still working, so it may yet finish. */
  watch?: true;
}

export interface Waves {
  /** Each node's level: the number of orphans on the longest path that leads to it. A block counts as one orphan. */
  level: Int32Array;
  /** The node before it on that path, or NONE. Nodes in a block have what the block has, and name a block. */
  previous: Int32Array;
  /** The steps of each level. */
  steps: number[][];
  /** For each level, how many waves lie before it. A level in which nothing is deleted is no wave. */
  wavesBefore: number[];
}

export const levelsOfNodes = (nodes: StepNode[]): Levels =>
  levels(
    nodes.map(({ next }) => next),
    (node) => at(nodes, node).kind !== WAYPOINT,
  );

function levelsOfBlocks(nodes: StepNode[]): Levels {
  const blockOf = Int32Array.from(nodes, ({ block }, node) => block ?? node);
  const graph: number[][] = nodes.map(() => []);
  const counts = new Uint8Array(nodes.length);
  nodes.forEach(({ kind, next }, node) => {
    const block = at(blockOf, node);
    if (kind !== WAYPOINT) counts[block] = 1;
    for (const to of next) if (blockOf[to] !== block) at(graph, block).push(at(blockOf, to));
  });
  const { level, previous } = levels(graph, (block) => counts[block] === 1);
  return { level: blockOf.map((block) => at(level, block)), previous: blockOf.map((block) => at(previous, block)) };
}

/** The names under which reports show these nodes, each once. */
export const shownNames = (nodes: StepNode[], chosen: number[]): string[] => [
  ...new Set(chosen.map((node) => at(nodes, node).unit ?? at(nodes, node).name)),
];

export function deriveWaves(nodes: StepNode[]): Waves {
  const { level, previous } = nodes.some(({ block }) => block !== undefined)
    ? levelsOfBlocks(nodes)
    : levelsOfNodes(nodes);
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
