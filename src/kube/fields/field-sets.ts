import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';

/**
 * A set of fields as `managedFields` stores it: a tree whose keys are `f:NAME` for a field, `k:{...}` for a list entry
 * with those keys and `v:VALUE` for a list entry with that value. An empty node is a member of the set. A node with
 * children is a member only if it has the key `.`.
 */
export type FieldSet = { [step: string]: FieldSet };

export const isEmpty = (set: FieldSet): boolean => Object.keys(set).length === 0;

export const entryNamed = (name: Json | undefined): string => `k:${JSON.stringify({ name })}`;

export const fieldSetOf = (paths: string[][]): FieldSet =>
  paths.map((path) => path.reduceRight<FieldSet>((child, step) => ({ [step]: child }), {})).reduce(union, {});

export const has = (set: FieldSet, path: string[]): boolean =>
  path.reduce<FieldSet | undefined>((node, step) => node?.[step], set) !== undefined;

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const result = { ...a };
  for (const [step, theirs] of Object.entries(b)) {
    const own = a[step];
    if (!own) result[step] = theirs;
    else result[step] = { ...(isEmpty(own) !== isEmpty(theirs) && { '.': {} }), ...union(own, theirs) };
  }
  return result;
}

/** `a` without the members of `b`. With `subtrees`, an empty node of `b` also removes everything beneath it. */
export function difference(a: FieldSet, b: FieldSet, subtrees = false): FieldSet {
  const result: FieldSet = {};
  for (const [step, own] of Object.entries(a)) {
    const theirs = b[step];
    if (!theirs) result[step] = own;
    if (!theirs || (subtrees && isEmpty(theirs))) continue;
    const rest = difference(own, theirs, subtrees);
    // A parent without its children would stay behind in the object as an empty map.
    if (Object.keys(rest).some((child) => child !== '.')) result[step] = rest;
  }
  return result;
}

/** `value` as a server-side apply leaves it when the fields in `dropped` go, unless they are in `kept`. */
export function dropFields(value: Json, dropped: FieldSet, kept: FieldSet): Json {
  const pruned = (step: string | undefined, child: Json): Json[] => {
    const [gone, stays] = step === undefined ? [] : [dropped[step], kept[step]];
    if (!gone) return [child];
    return stays ? [dropFields(child, gone, stays)] : [];
  };
  if (Array.isArray(value)) {
    return value.flatMap((entry) =>
      pruned(
        Object.keys(dropped).find((step) => selects(step, entry)),
        entry,
      ),
    );
  }
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => pruned(`f:${key}`, child).map((rest) => [key, rest])),
  );
}

function selects(step: string, entry: Json): boolean {
  if (!step.startsWith('k:')) return step === `v:${JSON.stringify(entry)}`;
  const keys = Object.entries(JSON.parse(step.slice(2)) as JsonObject);
  return isJsonObject(entry) && keys.every(([key, value]) => entry[key] === value);
}
