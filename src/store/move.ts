import { sql } from 'kysely';
import { type Database, hasPostgresStore } from './database.js';
import { migrate } from './migrations.js';
import type { Store } from './store.js';
import { StoreError } from './store-error.js';
import type { Db } from './tables.js';

const ROWS_A_PAGE = 200;

/**
 * Copies a SQLite store into a PostgreSQL database, with its id, so that runs in flight go on there. Two stores with
 * one id must never both be written, so the old one takes no write from then on, even from a worker that has it open.
 */
export function moveStore(from: Store, to: Database): Promise<Record<string, number>> {
  return from.write(async (source) => {
    const tables = (await source.introspection.getTables()).map(({ name }) => name);
    const copied = await to.write(async (target) => {
      if (await hasPostgresStore(target)) {
        throw new StoreError(`${to.description} has a store already. Move into a database that no worker has used.`);
      }
      await migrate(target);
      const counts: Record<string, number> = {};
      for (const table of tables) counts[table] = await copyTable(source, target, table);
      return counts;
    });
    await source.updateTable('upkeep').set({ moved_to: to.description }).execute();
    for (const table of tables) await refuseWrites(source, table, movedMessage(from, to.description));
    return copied;
  });
}

const movedMessage = ({ description }: Store, target: string): string =>
  `The store in ${description} has been moved to ${target}. Set COPPICE_DATABASE_URL to that.`;

export async function requireNotMoved(store: Store): Promise<void> {
  const { moved_to } = await store.db.selectFrom('upkeep').select('moved_to').executeTakeFirstOrThrow();
  if (moved_to) throw new StoreError(movedMessage(store, moved_to));
}

async function copyTable(source: Db, target: Db, name: string): Promise<number> {
  const table = sql.table(name);
  await sql`delete from ${table}`.execute(target);
  for (let after = 0, count = 0; ; ) {
    const { rows } = await sql<{ position: number }>`
      select rowid as position, * from ${table} where rowid > ${after} order by rowid limit ${ROWS_A_PAGE}
    `.execute(source);
    const last = rows.at(-1);
    if (!last) return count;
    const values = rows.map(({ position, ...row }) => (name === 'blobs' ? withBuffer(row) : row));
    await target
      .insertInto(name as 'meta')
      .values(values as never)
      .execute();
    after = last.position;
    count += rows.length;
  }
}

// SQLite gives bytes as an ArrayBuffer, which the PostgreSQL driver would send as JSON.
const withBuffer = (row: { data?: unknown }): object => ({ ...row, data: Buffer.from(row.data as ArrayBuffer) });

async function refuseWrites(db: Db, table: string, message: string): Promise<void> {
  for (const write of ['insert', 'update', 'delete']) {
    await sql`create trigger ${sql.id(`moved_${table}_${write}`)} before ${sql.raw(write)} on ${sql.table(table)}
      begin select raise(abort, ${sql.lit(message)}); end`.execute(db);
  }
}
