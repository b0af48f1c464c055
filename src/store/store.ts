import { sql } from 'kysely';
import { isNotified, type LogEvent } from '../model/run/index.js';
import type { Keyring } from '../support/index.js';
import { Blobs } from './blobs.js';
import type { Database } from './database.js';
import { checkKeys, type KeyUse } from './keys.js';
import { migrate } from './migrations.js';
import { needsMigration } from './postgres/open.js';
import { requireInWriteScope } from './postgres/transactions.js';
import { project } from './projection.js';
import { type Db, isPostgres } from './tables.js';

/** The event log, its inventory projection, and the working state of runs. */
export interface Store extends Database {
  id: string;
  blobs: Blobs;
  /** Appends the event and, in the same transaction, changes the inventory and fills the outbox. */
  append(tx: Db, event: LogEvent): Promise<void>;
}

/** In PostgreSQL the numbers have gaps, and those of different installations may be committed out of order. */
const nextNumber = (tx: Db) =>
  isPostgres(tx) ? sql<number>`nextval('event_numbers')` : sql<number>`(select coalesce(max(seq), 0) + 1 from events)`;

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
  const isBulk = database.kind === 'postgres' && (await needsMigration(database.db));
  // A store in a cluster is opened without the turn.
  const { id, seals } = await (database.kind === 'cluster' ? database.writeTransient : database.write)(open, {
    isBulk,
  });
  return {
    ...database,
    id,
    blobs: new Blobs(keyring, seals),
    async append(tx, { type, installation, change, ...data }) {
      requireInWriteScope(tx, installation);
      const { seq } = await tx
        .insertInto('events')
        .values({
          seq: nextNumber(tx),
          at: Date.now(),
          installation,
          type,
          data: JSON.stringify(data),
          change: change ? JSON.stringify(change) : null,
        })
        .returning('seq')
        .executeTakeFirstOrThrow();
      if (change) await project(tx, installation, seq, change);
      if (notifies && isNotified(type)) await tx.insertInto('outbox').values({ seq }).execute();
    },
  };
}
