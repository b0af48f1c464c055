// A unit is a thing with members, such as a release with its objects. Each has a record, and ordinary edges order them:
//
//     head -> members -> base
//
// So the base is applied first and deleted last, and the head is applied last and deleted first. Reports show a unit
// as one item, under the name that its head and its base have.

import type { Edge } from './edge.js';
import { groupBy } from './multimap.js';
import type { DeclaredThing, ThingRecord } from './thing.js';

export const baseKeyOf = (head: string): string => `${head}#base`;

/** The key of what a base leaves behind while data of its unit is retired. */
export const remainsKeyOf = (base: string): string => `${base}#remains`;

/**
 * Maps the key of each thing in a unit, the head included, to the key of that head. A member that its head has dropped
 * is in no unit. A unit whose deletion has begun may have lost its head.
 */
export function headsOf(things: DeclaredThing[]): Map<string, string> {
  const heads = new Map<string, string>();
  const members = groupBy(things, ({ memberOf }) => memberOf);
  if (members.size === 0) return heads;
  const byKey = new Map(things.map((thing) => [thing.key, thing]));
  for (const [key, own] of members) {
    const head = byKey.get(key);
    if (!head && !byKey.has(baseKeyOf(key))) continue;
    const listed = new Set(head?.edges.map(({ to }) => to));
    heads.set(key, key);
    for (const member of own) if (!head || member.role || listed.has(member.key)) heads.set(member.key, key);
  }
  return heads;
}

/** The things without the members of their units, and the heads without their edges to those. */
export function withoutMembers<T extends DeclaredThing>(things: T[], heads = headsOf(things)): T[] {
  if (heads.size === 0) return things;
  const isOutside = (key: string, head: string): boolean => heads.get(key) !== head;
  return things
    .filter(({ key }) => (heads.get(key) ?? key) === key)
    .map((thing) =>
      heads.has(thing.key) ? { ...thing, edges: thing.edges.filter(({ to }) => isOutside(to, thing.key)) } : thing,
    );
}

/** The inventory with one record for each unit, which has the edges between its members and all else. */
export function asWholeUnits(records: ThingRecord[]): ThingRecord[] {
  const heads = headsOf(records);
  if (heads.size === 0) return records;
  const units = new Map<string, ThingRecord>();
  const edges = new Map<string, Map<string, Edge>>();
  for (const record of records) {
    const key = heads.get(record.key) ?? record.key;
    const known = units.get(key);
    const shown = !known || record.key === key || (record.role === 'base' && known.key !== key) ? record : known;
    units.set(key, { ...shown, state: known && known.state !== 'ready' ? known.state : record.state });
    const own = edges.get(key) ?? new Map<string, Edge>();
    for (const edge of record.edges) {
      const to = heads.get(edge.to) ?? edge.to;
      const isNew = !own.has(to) || (own.get(to)?.inferred && !edge.inferred);
      if (to !== key && isNew) own.set(to, { ...edge, to });
    }
    edges.set(key, own);
  }
  return [...units].map(([key, record]) => ({ ...record, key, edges: [...(edges.get(key)?.values() ?? [])] }));
}

/** Whether an event that tells of a whole unit's end comes from its base, and not from this record. */
export const hasBase = ({ key, edges }: DeclaredThing): boolean => edges.some(({ to }) => to === baseKeyOf(key));

/** A member's name within its unit, such as `Service/shop/web`. */
export const nameWithin = (unit: string, member: string): string =>
  member.startsWith(`${unit}/`) ? member.slice(unit.length + 1) : member;

/** Says of a unit what `reason` says of one of its members. */
export const aboutMember = (unit: string, member: string, reason: string): string =>
  member === unit ? reason : `${nameWithin(unit, member)}: ${reason}`;
