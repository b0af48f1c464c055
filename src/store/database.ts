import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { Kysely, PostgresDialect, type SqliteDatabase, SqliteDialect, sql } from 'kysely';
import pLimit from 'p-limit';
import type { Db, Tables } from './tables.js';

export interface Database {
  db: Db;
  /** Names it to people. Holds no password. */
  description: string;
  /** A transaction that no other writer overlaps. Claims, tickets and the log's order all rest on that. */
  write<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  /** The same, but in PostgreSQL ahead of this worker's waiting writes: for what lapses if it is late. */
  writeFirst: Database['write'];
  /** Clears out of its files, as far as that can be done beside runs, what has been deleted or overwritten. */
  compact(): Promise<void>;
}

const WAIT_MS = 30_000;
const CACHE_KIB = 65_536;
const WRITERS_LOCK = 0x636f7070;

export async function openSqlite(file: string): Promise<Database> {
  const { default: Sqlite } = await import('libsql');
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const sqlite = new Sqlite(file);
  sqlite.exec(
    `pragma busy_timeout = ${WAIT_MS}; pragma journal_mode = wal; pragma synchronous = full; pragma cache_size = -${CACHE_KIB}`,
  );
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: sqlite as unknown as SqliteDatabase }) });
  // Kysely's own transactions are deferred, and one of those fails at once where another process has written.
  const write: Database['write'] = (work) =>
    db.connection().execute(async (tx) => {
      sqlite.exec('begin immediate');
      try {
        const result = await work(tx);
        sqlite.exec('commit');
        return result;
      } finally {
        if (sqlite.inTransaction) sqlite.exec('rollback');
      }
    });
  return {
    db,
    description: `SQLite ${file}`,
    compact: () => db.connection().execute(async () => void sqlite.exec('vacuum; pragma wal_checkpoint(truncate)')),
    write,
    writeFirst: write,
  };
}

export async function openPostgres(url: string): Promise<Database> {
  const { default: pg } = await import('pg');
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: WAIT_MS, keepAlive: true });
  // A lost connection fails the query that uses it, and that is retried. Unheard, the event would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  const { host, port, database } = new pg.Client(url);
  // Writers that queued in the database would each tie up a connection, and starve the readers.
  const inTurn = pLimit(2);
  const writeFirst: Database['write'] = (work) =>
    // Under a stricter default, the transaction would see the store as it was before it got the lock.
    db
      .transaction()
      .setIsolationLevel('read committed')
      .execute(async (tx) => {
        // The timeout frees the lock of a worker that has frozen or lost its network.
        await sql`select set_config('idle_in_transaction_session_timeout', ${`${WAIT_MS}`}, true),
            pg_advisory_xact_lock(${WRITERS_LOCK})`.execute(tx);
        return work(tx);
      });
  return {
    db,
    description: `PostgreSQL ${host}:${port}/${database}`,
    compact: async () => void (await sql`vacuum blobs`.execute(db)),
    write: (work) => inTurn(() => writeFirst(work)),
    writeFirst,
  };
}

export async function hasPostgresStore(db: Db): Promise<boolean> {
  const { rows } = await sql<{ found: boolean }>`select to_regclass('meta') is not null as found`.execute(db);
  return rows[0]?.found === true;
}
