import type { ThingRecord } from '../core/index.js';
import type { OldOrder } from './old-order.js';

/** Maps the old key of a renamed thing to its new key. */
export type Moves = ReadonlyMap<string, string>;

/** Replaces old keys by new ones, in records and in their edges. A record with no such key is not copied. */
export function moveRecords(records: ThingRecord[], moves: Moves): ThingRecord[] {
  if (moves.size === 0) return records;
  const moved = (key: string): string => moves.get(key) ?? key;
  return records.map((record) => {
    const imports = Object.entries(record.imports ?? {});
    const keys = [record.key, ...record.edges.map((edge) => edge.to), ...imports.map(([, source]) => source.key)];
    if (![...keys, ...(record.neededBy ?? [])].some((key) => moves.has(key))) return record;
    return {
      ...record,
      key: moved(record.key),
      edges: record.edges.map((edge) => ({ ...edge, to: moved(edge.to) })),
      imports:
        record.imports &&
        Object.fromEntries(imports.map(([name, source]) => [name, { ...source, key: moved(source.key) }])),
      neededBy: record.neededBy?.map(moved),
    };
  });
}

export function moveOrders(orders: OldOrder[], moves: Moves): OldOrder[] {
  return orders.map((order) => ({ ...order, keys: order.keys.map((key) => moves.get(key) ?? key) }));
}
