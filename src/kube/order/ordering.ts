import { cached, type Edge, MultiMap, type Problem } from '../../model/core/index.js';
import { hashOf } from '../../support/index.js';

/** An edge without its target. */
export type Link = Omit<Edge, 'to' | 'until'> & { why: string };

/** A set with more members than this is linked through one group node, which keeps the number of edges linear. */
const DIRECT_TARGETS = 3;

/** Collects the edges, groups, problems and notes that the inference rules produce. */
export class Ordering {
  readonly edges = new MultiMap<Edge>();
  readonly groups: { key: string; name: string; edges: Edge[] }[] = [];
  readonly problems: Problem[] = [];
  readonly notes: string[] = [];
  readonly #linked = new Set<string>();
  readonly #bundles = new Map<string, string[]>();

  /** `scope` makes the keys of groups unique: it names the installation and the cluster. */
  constructor(private readonly scope: string) {}

  /** Adds an edge to each target. Of two edges that differ only in their reason, the first is kept. */
  link(from: string, targets: string[], link: Link): void {
    for (const to of targets) {
      const id = `${from} ${to} ${strengthOf(link)}`;
      if (to === from || this.#linked.has(id)) continue;
      this.#linked.add(id);
      this.edges.add(from, { to, ...link });
    }
  }

  /**
   * Returns the keys to link to in order to depend on all of `members`: the members themselves if they are few, else
   * one group node. The result is cached under `name`, so `members` is called once.
   */
  bundle(name: string, link: Link, members: () => string[]): string[] {
    const id = `${name} ${strengthOf(link)}`;
    return cached(this.#bundles, id, () => {
      const keys = [...new Set(members())];
      if (keys.length <= DIRECT_TARGETS) return keys;
      const key = `group:${hashOf([this.scope, id])}`;
      this.groups.push({ key, name, edges: keys.map((to) => ({ to, ...link })) });
      return [key];
    });
  }

  /** Links `from` to every member of a set, with a bounded number of edges. */
  linkToSet(from: string, name: string, link: Link, members: () => string[]): void {
    this.link(from, this.bundle(name, link, members), link);
  }
}

const strengthOf = ({ inferred, optional, only }: Link): string => `${inferred}/${optional}/${only}`;
