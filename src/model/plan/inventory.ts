import {
  at,
  baseKeyOf,
  type DeclaredThing,
  type Edge,
  headsOf,
  MultiMap,
  NONE,
  nodesWhere,
  type ThingRecord,
} from '../core/index.js';

/** The recorded graph, indexed once for the parts of the planner. A node is an index into `records`. */
export class Inventory {
  readonly nodeOf = new Map<string, number>();
  /** The declaration of each node, where it has one. The others are the orphans. */
  readonly declaration: (DeclaredThing | undefined)[];
  /** The record of each declared thing, where it has one. */
  readonly recordOfDeclared: (ThingRecord | undefined)[];
  readonly orphans: number[];
  /** For each shared thing's key, the edges that it got from an installation that used to share it. */
  readonly inheritedEdges = new MultiMap<Edge>();
  /** Each node's recorded and inherited edges. */
  readonly edges: Edge[][];
  /** By key, the head of each orphan that goes with its unit. */
  readonly heads: Map<string, string>;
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
    this.recordOfDeclared = declared.map((thing) => {
      const node = this.nodeOf.get(thing.key);
      if (node === undefined) return undefined;
      this.declaration[node] = thing;
      return at(records, node);
    });
    this.orphans = nodesWhere(records, (node) => !this.declaration[node]);
    this.heads = headsOf(this.orphans.map((node) => at(records, node)));
    this.edges = records.map(({ key, edges }) =>
      this.inheritedEdges.has(key) ? [...edges, ...this.inheritedEdges.at(key)] : edges,
    );
  }

  /** The target node of each edge in `edges`, or NONE. It is lazy, since an update without orphans does not need it. */
  get targets(): number[][] {
    const targetOf = ({ to }: Edge): number => this.nodeOf.get(to) ?? NONE;
    this.#targets ??= this.edges.map((edges) => edges.map(targetOf));
    return this.#targets;
  }

  isOrphan(node: number): boolean {
    return node !== NONE && node < this.records.length && !this.declaration[node];
  }

  /** The record that stands for the unit of this orphan: its head or, once that has gone, its base. */
  unitOf({ key }: ThingRecord): ThingRecord | undefined {
    const head = this.heads.get(key);
    return head === undefined
      ? undefined
      : this.records[this.nodeOf.get(head) ?? this.nodeOf.get(baseKeyOf(head)) ?? NONE];
  }

  /** The node of the orphan with this key. */
  orphanOf(key: string): number | undefined {
    const node = this.nodeOf.get(key);
    return node === undefined || this.declaration[node] ? undefined : node;
  }
}
