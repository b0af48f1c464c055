import { hasImports, type Item, type ItemRecord } from '../../model/item.js';
import { type Json, valueAt } from '../../model/json.js';
import { formatPath } from '../../model/path-syntax.js';
import { canonicalJson, hashText } from '../../support/hash.js';
import { readRecords } from '../store/inventory.js';
import type { Store } from '../store/store.js';
import type { Db } from '../store/tables.js';

/** The blob that `Item.spec` names. */
export interface StoredSpec {
  spec: Json;
  /** The values of secret parameters in it, to be masked for as long as the item exists. */
  secrets?: string[];
}

export interface Blob {
  hash: string;
  text: string;
}

export function toBlob(value: unknown): Blob {
  const text = canonicalJson(value);
  return { hash: hashText(text), text };
}

export const sameThing = (a: Item, b: Item): boolean => (a.digest ?? a.spec) === (b.digest ?? b.spec);

export async function specsOf(store: Store, records: ItemRecord[]): Promise<Json[]> {
  const hashes = records.map((record) => record.spec);
  const stored = await store.blobs.getAll<StoredSpec>(store.db, hashes);
  return hashes.map((hash) => (hash ? (stored.get(hash) as StoredSpec).spec : null));
}

/** By key, the values that each item with imports would get now, or why it cannot get them. */
export async function importedValues(
  store: Store,
  db: Db,
  installation: string,
  items: Item[],
): Promise<Map<string, Blob | { missing: string }>> {
  const importers = items.filter(hasImports);
  const sources = new Set(importers.flatMap((item) => Object.values(item.imports ?? {}).map(({ key }) => key)));
  const exporters = await readRecords(db, installation, [...sources]);
  const outputs = await store.blobs.getAll<Json>(
    db,
    [...exporters.values()].map((record) => record.output),
  );
  const valuesOf = (item: Item): Blob | { missing: string } => {
    const values: [string, Json][] = [];
    for (const [name, { key, path }] of Object.entries(item.imports ?? {})) {
      const exporter = exporters.get(key);
      const value = valueAt(outputs.get(exporter?.output ?? ''), path);
      if (value === undefined) {
        const lacks = `the output of ${exporter?.name ?? 'its exporter'} has no ${formatPath(path) || 'value'}`;
        return { missing: `the import ${name} has no value: ${lacks}; correct the path in its exports` };
      }
      values.push([name, value]);
    }
    return toBlob(Object.fromEntries(values));
  };
  return new Map(importers.map((item) => [item.key, valuesOf(item)]));
}
