/**
 * `{ ...base, ...changes }`, for code that runs once for each item. On Node.js 20 a literal that adds a field to a
 * leading spread takes ten times as long as this.
 */
export function withFields<T extends object>(base: T, changes: Partial<T>): T {
  return Object.assign({}, base, changes);
}
