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
