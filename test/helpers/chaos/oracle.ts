export const isShared = (thing) => thing.startsWith('shared');

/**
 * Every rule that a journal shows to be broken. It knows nothing of Coppice's code or store: only what steps did
 * (`begin`, `unlocked`, `tick`, `done`) and what people asked for and were told (`update`, `skip`, `unskip`, `settled`,
 * `ended`). A graph maps each thing to its `version` and `needs`.
 */
export function violationsIn(journal) {
  const oracle = new Oracle();
  return journal.flatMap((entry, index) => oracle[entry.event](entry).map((fault) => `line ${index + 1}: ${fault}`));
}

class Oracle {
  /** What exists, if only half made or half deleted. */
  world = new Map();
  lastAttempt = new Map();
  skipped = new Set();
  /** By installation: the graph when it last settled, and the updates asked for since. */
  installations = new Map();

  begin({ verb, thing, attempt, version, needs }) {
    this.lastAttempt.set(thing, attempt);
    return verb === 'apply' ? this.#beginApply(thing, version, listOf(needs)) : this.#beginDelete(thing);
  }

  unlocked({ thing }) {
    return [`an attempt on ${thing} began after its lock had lapsed`];
  }

  tick({ thing, attempt }) {
    return this.lastAttempt.get(thing) === attempt ? [] : [`two attempts overlap on ${thing}`];
  }

  done(entry) {
    const { verb, thing, version, needs } = entry;
    if (verb === 'apply') this.world.set(thing, { version, needs: listOf(needs) });
    else this.world.delete(thing);
    return this.tick(entry);
  }

  update({ installation, graph }) {
    if (!this.installations.has(installation)) this.installations.set(installation, { base: {}, updates: [] });
    this.installations.get(installation).updates.push(graph);
    return [];
  }

  skip({ thing }) {
    this.skipped.add(thing);
    return [];
  }

  unskip({ thing }) {
    this.skipped.delete(thing);
    return [];
  }

  /** A run has said that the installation is now `graph`. */
  settled({ installation, graph, inventory }) {
    this.installations.set(installation, { base: graph, updates: [] });
    const declared = Object.keys(graph).sort();
    const lost = declared.filter((thing) => this.world.get(thing)?.version !== graph[thing].version);
    const leaked = this.#standing().filter((thing) => thing.startsWith(`${installation}-`) && !graph[thing]);
    return [
      ...lost.map((thing) => `${thing} is lost, or not as declared`),
      ...leaked.map((thing) => `${thing} has leaked`),
      ...(`${inventory}` === `${declared}` ? [] : [`the inventory is ${inventory}, not ${declared}`]),
    ];
  }

  /** Every installation has been destroyed. */
  ended() {
    return this.#standing().map((thing) => `${thing} has leaked`);
  }

  #beginApply(thing, version, needs) {
    const was = this.world.get(thing);
    const stillNeeded = this.skipped.delete(thing) ? [] : (was?.needs ?? []);
    this.world.set(thing, { version: was?.version === version && version, needs: [...stillNeeded, ...needs] });
    const missing = needs.filter((need) => this.world.get(need)?.deleting ?? !this.world.has(need));
    return missing.map((need) => `${thing} is applied without ${need}`);
  }

  #beginDelete(thing) {
    if (!this.world.has(thing)) return [];
    this.world.set(thing, { needs: this.world.get(thing).needs, deleting: true });
    const standing = this.#standing();
    const faults = standing
      .filter((other) => this.world.get(other).needs.includes(thing))
      .map((other) => `${thing} is deleted while ${other} needs it`);
    for (const { base, updates } of this.installations.values()) {
      if ([base, ...updates].every((graph) => graph[thing])) faults.push(`${thing} is deleted while it is declared`);
      // Whichever update came first, these were orphans in it, and have kept their old paths since.
      const orphans = standing.filter((other) => !isShared(other) && !updates.some((graph) => graph[other]));
      for (const orphan of orphans.filter((other) => reaches(base, other, thing))) {
        faults.push(`${thing} is deleted before ${orphan}, which reached it in the old graph`);
      }
    }
    return faults;
  }

  #standing() {
    return [...this.world.keys()].filter((thing) => !this.skipped.has(thing));
  }
}

const listOf = (text) => text.split(',').filter(Boolean);
const reaches = (graph, from, to) => graph[from]?.needs.some((need) => need === to || reaches(graph, need, to));
