import type { JsonObject } from './json.js';

/**
 * The things that a thing makes for itself, as a StatefulSet its claims. Each has one of the prefixes and a number as its
 * key. A provider gives this as `facts.makes`.
 */
export type Series = { prefixes: string[]; from: number /** The first number that it lacks. */; to?: number };

export function isAmong({ prefixes, from, to = Number.POSITIVE_INFINITY }: Series, key: string): boolean {
  const [, prefix = '', number] = /^(.*\D)(\d+)$/.exec(key) ?? [];
  return prefixes.includes(prefix) && Number(number) >= from && Number(number) < to;
}

/** Whether an owner has a use for what it once let go of. One that names no series takes all of it. */
export const hasUseFor = ({ facts }: { facts?: JsonObject }, key: string): boolean =>
  !facts?.makes || isAmong(facts.makes as Series, key);
