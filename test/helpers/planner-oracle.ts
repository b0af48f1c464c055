// The ordering rules read as literally as possible, by search over all paths. It shares no code with the planner.

/** Whether `edges`, a list of [from, to, generation], has a path from `from` to `to`. */
export function leadsTo(edges, from, to, seen = new Set()) {
  return edges.some(([a, b]) => a === from && (b === to || (!seen.has(b) && leadsTo(edges, b, to, seen.add(b)))));
}

const hasCycle = (edges) => edges.some(([from]) => leadsTo(edges, from, from));

/** The edges that no cycle of edges as new as they are, or newer, contradicts. */
const uncontested = (edges) =>
  edges.filter(
    ([from, to, age]) =>
      !leadsTo(
        edges.filter((edge) => edge[2] >= age),
        to,
        from,
      ),
  );

export class Oracle {
  /** By name: { protect, edges: Map of target to the last generation that declared the edge }. */
  items = new Map();
  /** By name: the graph when the orphan fell due. */
  pathsWhenDue = new Map();

  edges() {
    return [...this.items].flatMap(([from, { edges }]) =>
      [...edges].filter(([to]) => this.items.has(to)).map(([to, age]) => [from, to, age]),
    );
  }

  /** `declared` is a list of { name, needs, protect }. */
  expect(declared) {
    const orphans = [...this.items.keys()].filter((name) => !declared.some((item) => item.name === name));
    const edges = this.edges();
    const amongOrphans = edges.filter(([from, to]) => orphans.includes(from) && orphans.includes(to));
    const anchors = orphans.filter(
      (name) => this.items.get(name).protect || declared.some((item) => item.needs.includes(name)),
    );
    const held = orphans.filter((name) => anchors.some((from) => from === name || leadsTo(amongOrphans, from, name)));
    const due = orphans.filter((name) => !held.includes(name));

    const graphsOf = (name) => [edges, this.pathsWhenDue.get(name) ?? []];
    const before = orphans.flatMap((a) =>
      orphans.filter((b) => graphsOf(a).some((graph) => leadsTo(graph, a, b))).map((b) => [a, b]),
    );
    const everything = orphans.flatMap(graphsOf).flat();
    if (hasCycle(before) || orphans.flatMap(graphsOf).some(hasCycle)) {
      const certain = uncontested([...everything, ...this.frozenAges(orphans)]);
      const kept = edges.filter((edge) => certain.some((other) => `${other}` === `${edge}`));
      const pairs = due.flatMap((a) => due.filter((b) => a !== b && leadsTo(kept, a, b)).map((b) => [a, b]));
      return { held, due, pairs };
    }
    const level = (name) => Math.max(0, ...before.filter(([, b]) => b === name).map(([a]) => level(a) + 1));
    const waves = [...new Set(due.map(level))].sort().map((wave) => due.filter((name) => level(name) === wave).sort());
    return { held, due, waves, pairs: before.filter((pair) => pair.every((name) => due.includes(name))) };
  }

  /** A path that an orphan keeps counts as being as new as the update that dropped the orphan. */
  frozenAges(orphans) {
    return orphans.flatMap((name) => {
      const graph = this.pathsWhenDue.get(name) ?? [];
      return graph.map(([from, to]) => [from, to, graph.generation]);
    });
  }

  commit(declared, due, generation) {
    const edges = Object.assign(this.edges(), { generation: generation - 1 });
    for (const name of due) if (!this.pathsWhenDue.has(name)) this.pathsWhenDue.set(name, edges);
    for (const { name, needs, protect } of declared) {
      this.pathsWhenDue.delete(name);
      const item = this.items.get(name);
      if (!item) continue;
      item.protect = protect;
      for (const to of needs) item.edges.set(to, generation);
    }
  }

  ready({ name, needs, protect }, generation) {
    this.items.set(name, { protect, edges: new Map(needs.map((to) => [to, generation])) });
  }

  gone(name) {
    this.items.delete(name);
    this.pathsWhenDue.delete(name);
  }
}
