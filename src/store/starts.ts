import type { Store } from './store.js';
import type { Db, StartRow } from './tables.js';

/** Does nothing if the start is recorded already, so that an activity can be retried. */
export async function insertStart(store: Store, row: StartRow): Promise<void> {
  await store.writeTransient((tx) =>
    tx
      .insertInto('starts')
      .values(row)
      .onConflict((conflict) => conflict.column('id').doNothing())
      .execute(),
  );
}

export async function deleteStart(tx: Db, id: string): Promise<void> {
  await tx.deleteFrom('starts').where('id', '=', id).execute();
}

export function readStarts(db: Db, installation: string, mode: StartRow['mode']): Promise<StartRow[]> {
  return db
    .selectFrom('starts')
    .selectAll()
    .where('installation', '=', installation)
    .where('mode', '=', mode)
    .execute();
}
