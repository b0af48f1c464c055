import { sql } from 'kysely';
import { Keyring } from '../support/index.js';
import { BULK, type Database } from './database.js';
import { addKeyIds, readKeyIds, removeKeyIds } from './keys.js';
import { migrate } from './migrations.js';
import { hasPostgresStore } from './postgres/open.js';
import type { Store } from './store.js';
import { StoreError } from './store-error.js';
import { chunks, type Db } from './tables.js';

const ROWS_A_PAGE = 200;
const WRITES = ['insert', 'update', 'delete'];

type Row = Record<string, unknown>;

/**
 * Copies a store into another database, with its id, so that runs in flight can go on there. Two stores with one id must
 * never both be written, so the old one refuses writes from then on. With `keyring`, the blobs are packed with that one.
 */
export function moveStore(from: Store, to: Database, keyring?: Keyring): Promise<Record<string, number>> {
  const convertBlob = (row: Row): Row => {
    // SQLite returns bytes as an ArrayBuffer, which no driver takes as bytes.
    const data = Buffer.from(row.data as ArrayBuffer);
    const keyId = Keyring.keyIdOf(data);
    const isReadable = !keyId || from.blobs.keyring.ids.includes(keyId);
    return { ...row, data: keyring && isReadable ? keyring.pack(from.blobs.keyring.unpack(data)) : data };
  };
  return from.write(async (source) => {
    const counts: Record<string, number> = {};
    await to.write(async (target) => {
      await prepareTarget(to, target);
      // A PostgreSQL database may have other tables too, and at least one of the two is not PostgreSQL.
      for (const table of await tablesOf(to.kind === 'postgres' ? source : target)) {
        await sql`delete from ${sql.table(table)}`.execute(target);
        counts[table] = 0;
        for await (const rows of pagesOf(from, source, table)) {
          const values = table === 'blobs' ? rows.map(convertBlob) : rows;
          await target
            .insertInto(table as 'meta')
            .values(values as never)
            .execute();
          counts[table] += rows.length;
        }
      }
      if (!keyring) return;
      await removeKeyIds(target, await readKeyIds(target));
      await addKeyIds(target, keyring.ids.slice(0, 1));
    }, BULK);
    await source.updateTable('upkeep').set({ moved_to: to.description }).execute();
    for (const table of Object.keys(counts))
      await refuseWrites(from, source, table, movedMessage(from, to.description));
    return counts;
  }, BULK);
}

function movedMessage({ description }: Database, target: string): string {
  const advice = target.startsWith('PostgreSQL')
    ? 'Set COPPICE_DATABASE_URL to that'
    : target.startsWith('SQLite')
      ? 'Set COPPICE_HOME to its folder, and unset COPPICE_STATE_NAMESPACE and COPPICE_DATABASE_URL'
      : 'Set COPPICE_STATE_NAMESPACE to that, and unset COPPICE_DATABASE_URL';
  return `The store in ${description} has been moved to ${target}. ${advice}.`;
}

const movedTo = async (db: Db): Promise<string | null> =>
  (await db.selectFrom('upkeep').select('moved_to').executeTakeFirstOrThrow()).moved_to;

export async function requireNotMoved(database: Database): Promise<void> {
  const target = await movedTo(database.db);
  if (target) throw new StoreError(movedMessage(database, target));
}

const tablesOf = async (db: Db): Promise<string[]> => (await db.introspection.getTables()).map(({ name }) => name);

/** The target may have a store that has been moved away or, unless workers may have it open, one that is empty. */
async function prepareTarget({ kind, description }: Database, tx: Db): Promise<void> {
  const isUsedPostgres = kind === 'postgres' && (await hasPostgresStore(tx));
  await allowWrites(kind, tx);
  await migrate(tx);
  if (await movedTo(tx)) return;
  if (isUsedPostgres || (await tx.selectFrom('events').select('seq').limit(1).executeTakeFirst())) {
    throw new StoreError(`${description} has a store already. Move into a place that Coppice has not used.`);
  }
}

async function* pagesOf({ kind }: Database, db: Db, name: string): AsyncGenerator<Row[]> {
  const table = sql.table(name);
  if (kind === 'postgres') return yield* chunks((await sql<Row>`select * from ${table}`.execute(db)).rows, ROWS_A_PAGE);
  for (let after = 0; ; ) {
    const { rows } = await sql<{ position: number }>`
      select rowid as position, * from ${table} where rowid > ${after} order by rowid limit ${ROWS_A_PAGE}
    `.execute(db);
    const last = rows.at(-1);
    if (!last) return;
    yield rows.map(({ position, ...row }) => row);
    after = last.position;
  }
}

/** Stops a worker that still has the old store open. In a cluster, every job checks `moved_to` when it takes the turn. */
async function refuseWrites({ kind }: Database, tx: Db, name: string, message: string): Promise<void> {
  const table = sql.table(name);
  if (kind === 'postgres')
    await sql`alter table ${table} add constraint store_moved check (false) not valid`.execute(tx);
  for (const write of kind === 'sqlite' ? WRITES : []) {
    await sql`create trigger ${sql.id(`moved_${name}_${write}`)} before ${sql.raw(write)} on ${table}
      begin select raise(abort, ${sql.lit(message)}); end`.execute(tx);
  }
}

/** Undoes `refuseWrites`, if it was done. */
async function allowWrites(kind: Database['kind'], tx: Db): Promise<void> {
  if (kind === 'postgres') {
    const { rows } = await sql<{ name: string }>`select conrelid::regclass::text as name from pg_constraint
      where conname = 'store_moved' and pg_table_is_visible(conrelid)`.execute(tx);
    for (const { name } of rows) await sql`alter table ${sql.table(name)} drop constraint store_moved`.execute(tx);
  }
  for (const name of kind === 'sqlite' ? await tablesOf(tx) : []) {
    for (const write of WRITES) await sql`drop trigger if exists ${sql.id(`moved_${name}_${write}`)}`.execute(tx);
  }
}
