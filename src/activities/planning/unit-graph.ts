import {
  baseKeyOf,
  type DeclaredThing,
  declarationOf,
  type Edge,
  GROUP,
  hasImports,
  MultiMap,
  moreCautious,
  type ThingRecord,
} from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import { withFound } from '../../model/ownership/index.js';
import type { Member, Opening, Provider, Providers } from '../../providers/contract/index.js';
import { toDeclared } from './declaration.js';
import type { NewGraph, NewThing } from './declared.js';

/** Puts members into the new graph and the old, with the edges and settings that they get from their heads. */
export class UnitGraph {
  readonly recorded: Map<string, ThingRecord>;
  /** The records that `addFound` has added or changed. */
  readonly found = new Map<string, ThingRecord>();
  readonly #declared: Map<string, DeclaredThing>;
  /** By the key of a head, why its members cannot all be its own. */
  readonly #conflicts = new Map<string, string>();

  constructor(
    private readonly providers: Providers,
    private readonly declaration: NewGraph,
    records: ThingRecord[],
    private readonly generation: number,
    private readonly wishes: { isRollback: boolean; isLeft(head: string): boolean },
  ) {
    this.recorded = new Map(records.map((record) => [record.key, record]));
    this.#declared = new Map(declaration.items.map((item) => [item.key, item]));
  }

  addFound({ found }: Opening, specs: Map<string, string>): void {
    if (!found) return;
    const added = new MultiMap<Edge>();
    const put = (record: ThingRecord): void => {
      this.recorded.set(record.key, record);
      this.found.set(record.key, record);
    };
    for (const member of found.members) {
      const recorded = this.recorded.get(member.memberOf);
      const { item, specText } = this.#asMember(
        member,
        recorded ?? (this.#declared.get(member.memberOf) as DeclaredThing),
      );
      if (specText) specs.set(item.spec as string, specText);
      const adoptedIn = recorded ? (member.isAdopted ? this.generation : recorded.adoptedIn) : this.generation + 1;
      const values = member.role === 'base' ? recorded?.values : undefined;
      put(withFound({ ...item, state: 'ready', adoptedIn, values }, member));
      added.add(member.memberOf, edgeTo(member));
    }
    for (const [key, edges] of found.edges) added.set(key, [...added.at(key), ...edges]);
    for (const [key, edges] of added) {
      const record = this.recorded.get(key);
      if (!record) continue;
      const known = edges.filter(({ to }) => this.recorded.has(to));
      // A head claimed its members by their keys for as long as they had no records.
      put({ ...record, edges: joined(record.edges, known), covers: undefined });
    }
  }

  /** Returns the keys of the members that keep their records as they are. */
  addDeclared({ members, groups = [], edges = new Map(), unknown = [] }: Opening): string[] {
    const { things } = this.declaration;
    const added = new MultiMap<Edge>();
    const add = (item: DeclaredThing): void => {
      this.#declared.set(item.key, item);
      if (item.memberOf) added.add(item.memberOf, edgeTo(item));
    };
    for (const member of members) {
      const head = things.get(member.memberOf) as NewThing;
      if (this.#isTaken(member, head)) continue;
      const declared = this.#asMember(member, head.item);
      declared.thing.at = head.thing.at;
      things.set(member.key, member.role === 'base' ? { ...declared, specText: head.specText } : declared);
      add(declared.item);
    }
    for (const [head, conflict] of this.wishes.isRollback ? [] : this.#conflicts) {
      const base = this.#declared.get(baseKeyOf(head));
      if (base) base.facts = { ...base.facts, conflict };
    }
    const kept = this.#recordedMembers(unknown).filter(({ key }) => !this.#declared.has(key));
    for (const record of kept) add(declarationOf(record));
    for (const group of groups) add({ ...group, type: GROUP });
    for (const [key, own] of edges) for (const edge of own) added.add(key, edge);
    for (const [key, own] of added) {
      const item = this.#declared.get(key);
      if (item)
        item.edges = joined(
          item.edges,
          own.filter(({ to }) => this.#declared.has(to) || this.recorded.has(to)),
        );
    }
    this.declaration.items = [...this.#declared.values()];
    return kept.map(({ key }) => key);
  }

  #recordedMembers(heads: string[]): ThingRecord[] {
    return heads.flatMap((head) =>
      (this.recorded.get(head)?.edges ?? []).flatMap(({ to }) => {
        const record = this.recorded.get(to);
        return record?.memberOf === head ? record : [];
      }),
    );
  }

  /** The record of a member whose unit an earlier pass of this run has applied, and which is therefore not opened. */
  #settled({ key, memberOf }: Member): ThingRecord | undefined {
    const record = this.recorded.get(key);
    const head = this.recorded.get(record?.memberOf ?? '');
    const isSettled = head && head.key !== memberOf && !this.wishes.isRollback && this.wishes.isLeft(head.key);
    return isSettled && head.edges.some(({ to, until }) => to === key && until === undefined) ? record : undefined;
  }

  /**
   * Whether something else declares the member's thing. Unless the two can agree on it, that is a problem. A run that
   * goes on all the same fails at the unit's base, which gets the conflict among its facts.
   */
  #isTaken(member: Member, head: NewThing): boolean {
    const first = this.#declared.get(member.key);
    const other = first ?? this.#settled(member);
    // A rollback leaves a member that was dropped earlier as it is, unless its head has it again.
    if (!other || (first?.memberOf && !this.declaration.things.has(first.key))) return false;
    if (member.role === 'hook' || other.role === 'hook' || member.isShareable) return first !== undefined;
    const fault = `it is declared again as ${member.name}; remove one of the two`;
    this.#conflicts.set(member.memberOf, `${other.name}: ${fault}`);
    // An import may be about to take the object out of the unit.
    if (hasImports(head.item)) {
      this.declaration.notes.push(`${other.name}: ${fault}.`);
      return true;
    }
    const at = [this.declaration.things.get(other.key)?.thing.at, head.thing.at].filter((place) => place !== undefined);
    this.declaration.problems.push({ message: `${subjectOf(other.name)}: ${fault}`, at });
    return true;
  }

  #asMember(member: Member, head: DeclaredThing): NewThing {
    const { memberOf, role, edges = [] } = member;
    const provider = this.providers.get(member.type) as Provider;
    const own = head.edges.filter(
      ({ to, until }) => until === undefined && this.recorded.get(to)?.memberOf !== memberOf,
    );
    if (role === 'base') {
      const { key, type, facts } = member;
      const item = { ...declarationOf(head as ThingRecord), key, type, facts, memberOf, role, exported: undefined };
      return { item: { ...item, edges: [...own, ...edges] }, thing: { ...member }, provider, specText: '', owners: [] };
    }
    const declared = toDeclared(provider, { ...member }, undefined, []);
    // An `onOrphan` with a note was chosen by Coppice for the unit as a whole, and not by a person for its members.
    const inherited = head.note ? undefined : head.onOrphan;
    const wins = moreCautious(member.onOrphan, inherited) !== member.onOrphan || !member.onOrphan;
    // A member that its head drops keeps these edges. As inferred ones, they cannot form a cycle error of their own.
    const needs = own.flatMap((edge): Edge[] => {
      if (role === 'hook') return edge.only === 'apply' ? [] : [{ inferred: 'reference', ...edge, only: 'delete' }];
      return edge.inferred ? [] : [{ ...edge, inferred: 'reference' }];
    });
    const { attempts, timeoutMs, graceMs } = head;
    Object.assign(declared.item, { memberOf, role, attempts, timeoutMs, graceMs, edges: [...edges, ...needs] });
    if (wins) Object.assign(declared.item, { onOrphan: inherited, note: undefined });
    return declared;
  }
}

/** The edge from a head to its member. It holds nothing, since a member that is dropped must be free to go. */
const edgeTo = ({ key, role }: Pick<DeclaredThing, 'key' | 'role'>): Edge => ({
  to: key,
  optional: true,
  ...(role === 'hook' && { only: 'delete' }),
});

function joined(edges: Edge[], more: Edge[]): Edge[] {
  const idOf = ({ to, inferred, optional, only }: Edge): string => `${to} ${inferred} ${optional} ${only}`;
  const known = new Set(edges.map(idOf));
  return [...edges, ...more.filter((edge) => !known.has(idOf(edge)) && known.add(idOf(edge)))];
}
