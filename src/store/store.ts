import { isNotified, type LogEvent } from '../model/run/index.js';
import type { Keyring } from '../support/index.js';
import { Blobs } from './blobs.js';
import type { Database } from './database.js';
import { checkKeys, type KeyUse } from './keys.js';
import { migrate } from './migrations.js';
import { project } from './projection.js';
import type { Db } from './tables.js';

/** The event log, its inventory projection, and the working state of runs. */
export interface Store extends Database {
  id: string;
  blobs: Blobs;
  /** Appends the event and, in the same transaction, changes the inventory and fills the outbox. */
  append(tx: Db, event: LogEvent): Promise<void>;
}

/** Migrates the database. Events go into the outbox only if `notifies` is set, since otherwise nothing empties it. */
export async function openStore(
  database: Database,
  keyring: Keyring,
  notifies = false,
  keyUse: KeyUse = { seals: true },
): Promise<Store> {
  const open = async (tx: Db) => ({
    id: await migrate(tx),
    seals: await checkKeys(tx, keyring, keyUse, database.description),
  });
  const { id, seals } = await database.writeTransient(open);
  return {
    ...database,
    id,
    blobs: new Blobs(keyring, seals),
    async append(tx, { type, installation, change, ...data }) {
      const { seq } = await tx
        .insertInto('events')
        .values(({ selectFrom }) => ({
          seq: selectFrom('events').select(({ eb, fn, lit }) => eb(fn.coalesce(fn.max('seq'), lit(0)), '+', 1).as('n')),
          at: Date.now(),
          installation,
          type,
          data: JSON.stringify(data),
          change: change ? JSON.stringify(change) : null,
        }))
        .returning('seq')
        .executeTakeFirstOrThrow();
      if (change) await project(tx, installation, seq, change);
      if (notifies && isNotified(type)) await tx.insertInto('outbox').values({ seq }).execute();
    },
  };
}
