import {
  at,
  GROUP,
  holds,
  isAbandoned,
  NONE,
  nodesBetween,
  nodesWhere,
  renumbering,
  type ThingRecord,
} from '../core/index.js';
import type { Inventory } from './inventory.js';
import type { OldGraph } from './old-graph.js';
import { deletionWaves, deriveWaves, type NodeKind, type StepNode, WAYPOINT, type Waves } from './steps.js';

export interface Deletions {
  nodes: StepNode[];
  /** The key of each node that is an orphan; empty for the others. */
  keys: string[];
  /** The nodes to delete, wave by wave. */
  waves: number[][];
  waits: Wait[];
}

const THROUGH_LIMIT = 3;

/** Cuts the old graph down to the orphans and the survivors between them, and derives the waves. */
export function planDeletions(
  inventory: Inventory,
  old: OldGraph,
  held: ReadonlyMap<number, string>,
  isQuick: (type: string) => boolean,
): Deletions {
  const { graph } = old;
  const kept = nodesBetween(graph, inventory.orphans);
  const renumber = renumbering(graph.length, kept);
  const orphanAt = (node: number): ThingRecord | undefined =>
    inventory.declaration[node] ? undefined : inventory.records[node];

  const kindOf = (node: number, orphan: ThingRecord): NodeKind => {
    if (orphan.type === GROUP) return WAYPOINT;
    if (held.has(node)) return 'held';
    if (isAbandoned(orphan)) return 'abandon';
    return isQuick(orphan.type) ? 'quick' : 'slow';
  };
  const nodes = kept.map((node): StepNode => {
    const orphan = orphanAt(node);
    const next = renumber(at(graph, node));
    if (!orphan) return { name: '', kind: WAYPOINT, next };
    const edges = at(inventory.edges, node);
    const needed = at(inventory.targets, node).filter(
      (target, place) => inventory.isOrphan(target) && holds(at(edges, place)),
    );
    return {
      name: orphan.name,
      kind: kindOf(node, orphan),
      next,
      holds: needed.length > 0 ? renumber(needed) : undefined,
    };
  });

  const derived = deriveWaves(nodes);
  // By node, the reason of the last edge on the longest path to it.
  const reasons = new Map<number, string>();
  for (const { from, to, why } of old.reasons) {
    const [before, node] = renumber([from, to]);
    if (node !== undefined && derived.previous[node] === before) reasons.set(node, why);
  }

  return {
    nodes,
    keys: kept.map((node) => orphanAt(node)?.key ?? ''),
    waves: deletionWaves(nodes, derived),
    waits: explainWaits(
      nodes,
      derived,
      kept.map((node) => at(old.names, node)),
      reasons,
    ),
  };
}

function explainWaits(nodes: StepNode[], { previous }: Waves, names: string[], reasons: Map<number, string>): Wait[] {
  // Survivors get an entry too, so that a long chain of survivors is walked only once.
  const waits: (Wait | undefined)[] = nodes.map(() => undefined);
  const isSurvivor = (node: number): boolean => at(nodes, node).kind === WAYPOINT;
  const explain = (node: number): void => {
    const before = at(previous, node);
    const earlier = isSurvivor(before) ? waits[before] : undefined;
    const passed = earlier?.through ?? [];
    const isNamed = earlier && names[before] && passed.length < THROUGH_LIMIT;
    const wait: Wait = {
      item: at(nodes, node).name,
      for: earlier?.for ?? at(nodes, before).name,
      through: isNamed ? [...passed, at(names, before)] : passed,
    };
    const why = earlier?.why ?? reasons.get(node);
    if (why) wait.why = why;
    waits[node] = wait;
  };

  const waiting = nodesWhere(
    nodes,
    (node) => previous[node] !== NONE && ['quick', 'slow'].includes(at(nodes, node).kind),
  );
  return waiting.map((node) => {
    const unexplained = [node];
    for (let step = at(previous, node); isSurvivor(step) && !waits[step]; step = at(previous, step))
      unexplained.push(step);
    unexplained.reverse().forEach(explain);
    return waits[node] as Wait;
  });
}

/** Why an orphan is not in the first wave: "c waits for a, through b". */
export interface Wait {
  item: string;
  /** The last orphan on the longest old path to it. */
  for: string;
  /** The first few survivors between the two. */
  through: string[];
  /** The reason for an inferred edge on that path. */
  why?: string;
}
