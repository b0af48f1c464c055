import type { Edge } from '../edge.js';
import type { Item, ItemRecord } from '../item.js';

/** The recorded graph, indexed once for the parts of the planner. A node is a place in `records`. */
export class Inventory {
  readonly nodeOf = new Map<string, number>();
  /** The declaration of each node, where it has one. The others are the orphans. */
  readonly declaration: (Item | undefined)[];
  readonly orphans: number[];
  /** Each node's recorded edges, and those that it has by another installation's declaration. */
  readonly edges: Edge[][];
  readonly inheritedEdges = new Map<number, Edge[]>();

  constructor(
    readonly records: ItemRecord[],
    declared: Item[],
  ) {
    records.forEach((record, node) => {
      this.nodeOf.set(record.key, node);
    });
    this.declaration = records.map(() => undefined);
    for (const item of declared) {
      const node = this.nodeOf.get(item.key);
      if (node !== undefined) this.declaration[node] = item;
    }
    this.orphans = [...records.keys()].filter((node) => !this.declaration[node]);

    for (const { key, neededBy = [] } of records) {
      for (const from of neededBy.map((needer) => this.nodeOf.get(needer))) {
        if (from === undefined) continue;
        if (!this.inheritedEdges.has(from)) this.inheritedEdges.set(from, []);
        this.inheritedEdges.get(from)?.push({ to: key, why: 'declared by an installation that shared it' });
      }
    }
    this.edges = records.map((record, node) => {
      const inherited = this.inheritedEdges.get(node);
      return inherited ? [...record.edges, ...inherited] : record.edges;
    });
  }

  /** The node of the orphan with this key. */
  orphanOf(key: string): number | undefined {
    const node = this.nodeOf.get(key);
    return node === undefined || this.declaration[node] ? undefined : node;
  }
}
