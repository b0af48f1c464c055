import type { DeclaredThing, Edge, ThingRecord } from '../core/index.js';
import { at, MultiMap, NONE, nodesWhere } from '../core/index.js';

/** The recorded graph, indexed once for the parts of the planner. A node is a place in `records`. */
export class Inventory {
  readonly nodeOf = new Map<string, number>();
  /** The declaration of each node, where it has one. The others are the orphans. */
  readonly declaration: (DeclaredThing | undefined)[];
  /** The record of each declared item, where it has one. */
  readonly recordOfDeclared: (ThingRecord | undefined)[];
  readonly orphans: number[];
  /** By key, the edges that shared things have by another installation's declaration. */
  readonly inheritedEdges = new MultiMap<Edge>();
  /** Each node's recorded and inherited edges. */
  readonly edges: Edge[][];
  #targets: number[][] | undefined;

  constructor(
    readonly records: ThingRecord[],
    declared: DeclaredThing[],
  ) {
    records.forEach(({ key, neededBy }, node) => {
      this.nodeOf.set(key, node);
      if (!neededBy) return;
      for (const needer of neededBy)
        this.inheritedEdges.add(needer, { to: key, why: 'declared by an installation that shared it' });
    });
    this.declaration = records.map(() => undefined);
    this.recordOfDeclared = declared.map((item) => {
      const node = this.nodeOf.get(item.key);
      if (node === undefined) return undefined;
      this.declaration[node] = item;
      return at(records, node);
    });
    this.orphans = nodesWhere(records, (node) => !this.declaration[node]);
    this.edges = records.map(({ key, edges }) =>
      this.inheritedEdges.has(key) ? [...edges, ...this.inheritedEdges.at(key)] : edges,
    );
  }

  /** The node that each of `edges` leads to, or NONE. An update without orphans never asks. */
  get targets(): number[][] {
    const targetOf = ({ to }: Edge): number => this.nodeOf.get(to) ?? NONE;
    this.#targets ??= this.edges.map((edges) => edges.map(targetOf));
    return this.#targets;
  }

  isOrphan(node: number): boolean {
    return node !== NONE && node < this.records.length && !this.declaration[node];
  }

  /** The node of the orphan with this key. */
  orphanOf(key: string): number | undefined {
    const node = this.nodeOf.get(key);
    return node === undefined || this.declaration[node] ? undefined : node;
  }
}
