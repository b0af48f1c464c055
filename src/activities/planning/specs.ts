import { type DeclaredThing, formatPath, hasImports, type Json, valueAt } from '../../model/core/index.js';
import { secretKey } from '../../model/input/index.js';
import { type Db, isUnreadable, readRecords, type Store } from '../../store/index.js';
import { canonicalJson, hashText, readSecret } from '../../support/index.js';

/** The blob that `DeclaredThing.spec` names. */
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

export async function specsOf(store: Store, records: DeclaredThing[]): Promise<Json[]> {
  const hashes = records.map((record) => record.spec);
  const stored = await store.blobs.getAll<StoredSpec>(store.db, hashes);
  return hashes.map((hash) => (hash ? (stored.get(hash) as StoredSpec).spec : null));
}

/** Returns, by key, the current values of each thing's imports and the hashes of its secrets, or why one of them has no value. */
export async function importedValues(
  store: Store,
  db: Db,
  installation: string,
  items: DeclaredThing[],
): Promise<Map<string, Blob | { missing: string }>> {
  const importers = items.filter((item) => hasImports(item) || item.secrets);
  const sources = new Set(importers.flatMap((item) => Object.values(item.imports ?? {}).map(({ key }) => key)));
  const exporters = await readRecords(db, installation, [...sources]);
  const outputs = await store.blobs.getAll<Json>(
    db,
    [...exporters.values()].map((record) => record.output),
  );
  const valuesOf = (item: DeclaredThing): Blob | { missing: string } => {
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
    for (const name of item.secrets ?? []) {
      const secret = readSecret(name);
      if ('missing' in secret) return secret;
      // A hash is enough to notice a new value. The step reads the value itself.
      values.push([secretKey(name), hashText(JSON.stringify([store.id, name, secret.value]))]);
    }
    return toBlob(Object.fromEntries(values));
  };
  return new Map(importers.map((item) => [item.key, valuesOf(item)]));
}

/** The spec with this hash, or undefined if the store no longer has it. */
export async function storedSpec(store: Store, hash: string | undefined): Promise<Json | undefined> {
  if (hash === undefined) return undefined;
  const stored = await store.blobs
    .get<StoredSpec>(store.db, hash)
    .catch((error: unknown) => (isUnreadable(error) ? undefined : Promise.reject(error)));
  return stored?.spec;
}
