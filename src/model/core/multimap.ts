/** A map from a key to a list of values, in the order of insertion. */
export class MultiMap<Value> extends Map<string, Value[]> {
  add(key: string, value: Value): void {
    const values = this.get(key);
    if (values) values.push(value);
    else this.set(key, [value]);
  }

  at(key: string): Value[] {
    return this.get(key) ?? [];
  }
}

/** Lists each value under its key, or under each of its keys. One whose key is undefined is left out. */
export function groupBy<Value>(
  values: Iterable<Value>,
  keyOf: (value: Value) => string | string[] | undefined,
): MultiMap<Value> {
  const groups = new MultiMap<Value>();
  for (const value of values) {
    const keys = keyOf(value);
    if (typeof keys === 'string') groups.add(keys, value);
    else for (const key of keys ?? []) groups.add(key, value);
  }
  return groups;
}
