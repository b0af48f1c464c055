import type { Json, ThingRecord } from '../model/core/index.js';
import { secretValuesIn } from '../model/input/index.js';
import { readSecret } from '../support/index.js';
import type { StoredSpec } from './planning/specs.js';
import type { Runtime } from './runtime.js';

/** The secret values that these things were applied with or have given out, as far as the store and the worker have them. */
export async function secretsOfRecords({ store, providers }: Runtime, records: ThingRecord[]): Promise<string[]> {
  const blobs = await store.blobs.getAll<Json>(
    store.db,
    records.flatMap(({ spec, output }) => [spec, output]),
  );
  const ofWorker = [...new Set(records.flatMap(({ secrets = [] }) => secrets))].map(readSecret);
  const stored = records.flatMap(({ type, spec = '', output = '' }) => {
    const found = blobs.get(spec) as StoredSpec | undefined;
    const inSpec = (found && providers.get(type)?.secrets?.(found.spec)) ?? [];
    return [...(found?.secrets ?? []), ...inSpec, ...secretValuesIn(blobs.get(output))];
  });
  return [...stored, ...ofWorker.flatMap((secret) => ('value' in secret ? secret.value : []))];
}
