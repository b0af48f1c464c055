import { sql } from 'kysely';
import { fromEarlierFormat, type ThingRecord, withFields } from '../model/core/index.js';
import type { InventoryChange } from '../model/run/index.js';
import { changesInLog } from './replay.js';
import { chunks, type Db, fromExcluded } from './tables.js';

/** The only code that writes the inventory's tables. */
export async function project(tx: Db, installation: string, seq: number, change: InventoryChange): Promise<void> {
  const { drop = [], put = [], deleting = [], state } = change;
  for (const keys of chunks([...drop, ...put.map((record) => record.key)])) {
    await tx.deleteFrom('covers').where('owner', 'in', keys).where('installation', '=', installation).execute();
  }
  for (const keys of chunks(drop)) {
    await tx.deleteFrom('items').where('key', 'in', keys).where('installation', '=', installation).execute();
  }
  for (const records of chunks(put)) await putRecords(tx, installation, records);
  for (const keys of chunks(deleting)) {
    await tx
      .updateTable('items')
      .set({ state: sql.lit('deleting') })
      .where('key', 'in', keys)
      .where('installation', '=', installation)
      .execute();
  }
  const changed = { version: seq, ...(state && { state: JSON.stringify(state) }) };
  await tx
    .insertInto('installations')
    .values({ name: installation, ...changed })
    .onConflict((conflict) => conflict.column('name').doUpdateSet(changed))
    .execute();
}

async function putRecords(tx: Db, installation: string, records: ThingRecord[]): Promise<void> {
  await tx
    .insertInto('items')
    .values(
      records.map((record) => ({
        installation,
        key: record.key,
        type: record.type,
        uid: record.uid ?? null,
        state: record.state,
        record: JSON.stringify(withFields<Partial<ThingRecord>>(record, { state: undefined })),
        retired_until: record.retired?.until ?? null,
      })),
    )
    .onConflict((conflict) =>
      conflict.columns(['key', 'installation']).doUpdateSet(fromExcluded('uid', 'state', 'record', 'retired_until')),
    )
    .execute();
  const covers = records.flatMap((record) =>
    [...new Set(fromEarlierFormat(record).covers)].map((key) => ({ key, installation, owner: record.key })),
  );
  for (const rows of chunks(covers)) await tx.insertInto('covers').values(rows).execute();
}

/** Throws the inventory away and derives it from the log again. */
export async function rebuildInventory(tx: Db): Promise<void> {
  for (const table of ['items', 'covers', 'installations'] as const) await tx.deleteFrom(table).execute();
  for await (const { seq, installation, change } of changesInLog(tx, {})) await project(tx, installation, seq, change);
}
