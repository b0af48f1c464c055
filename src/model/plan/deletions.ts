import { targetsOf } from '../cycles.js';
import { holds } from '../edge.js';
import { at } from '../graph.js';
import { GROUP, type ItemRecord } from '../item.js';
import type { Wait } from '../report.js';
import { deriveWaves, type NodeKind, nodesBetween, renumbering, type StepNode, type Waves } from '../steps.js';
import type { Inventory } from './inventory.js';
import type { OldGraph } from './old-graph.js';

export interface Deletions {
  nodes: StepNode[];
  /** The key of each node that is an orphan; empty for the others. */
  keys: string[];
  /** The nodes to delete, wave by wave. */
  waves: number[][];
  waits: Wait[];
}

const THROUGH_LIMIT = 3;

export const isAbandoned = (record: ItemRecord): boolean => record.onOrphan === 'abandon' || record.borrowed === true;

/** Cuts the old graph down to the orphans and the survivors between them, and derives the waves (rule 3). */
export function planDeletions(
  inventory: Inventory,
  old: OldGraph,
  held: ReadonlyMap<number, string>,
  isQuick: (type: string) => boolean,
): Deletions {
  const graph = targetsOf(old.arcs);
  const kept = nodesBetween(graph, inventory.orphans);
  const renumber = renumbering(graph.length, kept);
  const orphanAt = (node: number): ItemRecord | undefined =>
    inventory.declaration[node] ? undefined : inventory.records[node];

  const kindOf = (node: number, orphan: ItemRecord): NodeKind => {
    if (orphan.type === GROUP) return 'pass';
    if (held.has(node)) return 'held';
    if (isAbandoned(orphan)) return 'abandon';
    return isQuick(orphan.type) ? 'quick' : 'slow';
  };
  const nodes = kept.map((node): StepNode => {
    const orphan = orphanAt(node);
    const next = renumber(at(graph, node));
    if (!orphan) return { name: '', kind: 'pass', next };
    const needed: number[] = [];
    for (const edge of at(inventory.edges, node)) {
      const target = holds(edge) ? inventory.orphanOf(edge.to) : undefined;
      if (target !== undefined) needed.push(target);
    }
    const step: StepNode = { name: orphan.name, kind: kindOf(node, orphan), next };
    if (needed.length > 0) step.holds = renumber(needed);
    return step;
  });

  const derived = deriveWaves(nodes);
  const waves = derived.steps
    .map((steps) => steps.filter((node) => at(nodes, node).kind !== 'abandon'))
    .filter((wave) => wave.length > 0);
  return {
    nodes,
    keys: kept.map((node) => orphanAt(node)?.key ?? ''),
    waves,
    waits: explainWaits(nodes, derived, kept, old),
  };
}

function explainWaits(nodes: StepNode[], { previous }: Waves, kept: number[], old: OldGraph): Wait[] {
  // The arcs on the longest paths, found in one sweep since a node can have very many.
  const reasons = new Map<number, string>();
  const place = new Map(kept.map((node, index) => [node, index]));
  kept.forEach((node, index) => {
    for (const { to, why } of at(old.arcs, node)) {
      const target = why ? place.get(to) : undefined;
      if (target !== undefined && previous[target] === index) reasons.set(target, why as string);
    }
  });

  // What each node passes on to those behind it. Kept, so that a long run of survivors is walked once.
  const passedOn: (Omit<Wait, 'item'> | undefined)[] = nodes.map(({ name, kind }) =>
    kind === 'pass' ? undefined : { for: name, through: [] },
  );
  const causeOf = (node: number): Omit<Wait, 'item'> => {
    const unexplained = [node];
    let before = at(previous, node);
    for (; !passedOn[before]; before = at(previous, before)) unexplained.push(before);
    let cause = passedOn[before] as Omit<Wait, 'item'>;
    for (const step of unexplained.toReversed()) {
      const why = cause.why ?? reasons.get(step);
      const name = step === node ? '' : at(old.names, at(kept, step));
      const through = name && cause.through.length < THROUGH_LIMIT ? [...cause.through, name] : cause.through;
      cause = why ? { for: cause.for, through, why } : { for: cause.for, through };
      if (step !== node) passedOn[step] = cause;
    }
    return cause;
  };
  return nodes.flatMap(({ name, kind }, node) =>
    (kind === 'quick' || kind === 'slow') && previous[node] !== -1 ? [{ item: name, ...causeOf(node) }] : [],
  );
}
