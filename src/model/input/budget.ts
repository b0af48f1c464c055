import { formatBytes, type Json, LIMITS } from '../core/index.js';

// In memory, even an empty value costs about this much.
const BYTES_A_VALUE = 16;
const BYTES_A_COPIED_ENTRY = 64;

export class BudgetError extends Error {
  override name = 'BudgetError';
  /** The item that has used up the budget has a problem that says so. */
  isReported = false;
}

/** Limits what placeholders add. A small file can repeat a large parameter until it fills any worker's memory. */
export class Budget {
  #left: number = LIMITS.substitutedBytes;
  /** Substitution inserts lists and maps without copying them, so measuring each once keeps this linear. */
  readonly #sizes = new WeakMap<object, number>();

  /** Throws `BudgetError` once the values spent add up to more than the limit. */
  spend(value: Json): void {
    this.#spendBytes(this.#sizeOf(value, 0));
  }

  /** For a shallow copy of a map with this many entries. */
  spendEntries(count: number): void {
    this.#spendBytes(count * BYTES_A_COPIED_ENTRY);
  }

  #spendBytes(bytes: number): void {
    this.#left -= bytes;
    if (this.#left >= 0) return;
    throw new BudgetError(
      `placeholders and inherited parameters add over ${formatBytes(LIMITS.substitutedBytes)}, the limit; ` +
        'declare a large value once, and refer to that by name',
    );
  }

  #sizeOf(value: Json, depth: number): number {
    if (typeof value === 'string') return value.length;
    if (typeof value !== 'object' || value === null) return 0;
    if (depth > LIMITS.nesting) return Number.POSITIVE_INFINITY;
    let size = this.#sizes.get(value);
    if (size !== undefined) return size;
    size = 0;
    for (const [key, entry] of Object.entries(value))
      size += BYTES_A_VALUE + key.length + this.#sizeOf(entry, depth + 1);
    this.#sizes.set(value, size);
    return size;
  }
}
