import { sql } from 'kysely';
import { KeyError, Keyring } from '../support/index.js';
import { type Db, isPostgres } from './tables.js';

/** How a process uses its keys on the store. */
export interface KeyUse {
  /** The process will write blobs, so the store records its first key, and requires it of other processes. */
  seals?: boolean;
  /** No other machine has the first key, and others use the store. It seals only if the store has that key already. */
  isFirstKeyLocal?: boolean;
  /** Open the store even if the process lacks one of its keys. */
  mayLackKeys?: boolean;
}

export async function readKeyIds(db: Db): Promise<string[]> {
  return (await db.selectFrom('sealing_keys').select('id').orderBy('id').execute()).map(({ id }) => id);
}

export async function addKeyIds(tx: Db, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await tx
    .insertInto('sealing_keys')
    .values(ids.map((id) => ({ id })))
    // In a cluster, the update puts a row of a transient write into the journal. In PostgreSQL, it would lock the row.
    .onConflict((conflict) =>
      isPostgres(tx)
        ? conflict.doNothing()
        : conflict.column('id').doUpdateSet(({ ref }) => ({ id: ref('excluded.id') })),
    )
    .execute();
}

export async function removeKeyIds(tx: Db, ids: string[]): Promise<void> {
  if (ids.length > 0) await tx.deleteFrom('sealing_keys').where('id', 'in', ids).execute();
}

/** The ids of the keys that the blobs are sealed with. It reads every blob. */
export async function keyIdsInUse(db: Db): Promise<string[]> {
  const { rows } = await sql<{ head: Buffer }>`
    select distinct substr(data, 1, ${sql.lit(Keyring.HEAD_BYTES)}) as head from blobs`.execute(db);
  return [...new Set(rows.flatMap(({ head }) => Keyring.keyIdOf(Buffer.from(head)) ?? []))];
}

/** Throws if the process lacks a key that the store is sealed with. Returns whether it seals what it writes. */
export async function checkKeys(tx: Db, keyring: Keyring, use: KeyUse, store: string): Promise<boolean> {
  const known = await readKeyIds(tx);
  const missing = known.find((id) => !keyring.ids.includes(id));
  if (missing && !use.mayLackKeys) {
    throw new KeyError(
      `The store in ${store} is sealed with a key (id ${missing}) that this process does not have. ` +
        'Add it to COPPICE_ENCRYPTION_KEY, or put the file encryption.key back into COPPICE_HOME. ' +
        `If the key is lost for good, run: coppice store forget-key ${missing}`,
    );
  }
  const [first] = keyring.ids;
  if (!first || known.includes(first)) return first !== undefined;
  if (use.isFirstKeyLocal) return false;
  // Recorded before any blob is, so that of two workers with different keys on a new store, the second is refused.
  if (use.seals) await addKeyIds(tx, [first]);
  return true;
}
