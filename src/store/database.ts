import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { Kysely, PostgresDialect, type SqliteDatabase, SqliteDialect, sql } from 'kysely';
import pLimit from 'p-limit';
import { endSilentConnections } from './silence.js';
import type { Db, Tables } from './tables.js';

/**
 * `shared`: other processes may write too. `exclusive`: this process has the turn, and no other can write. `read-only`: it
 * does not have the turn, and `write` rejects.
 */
export type Access = 'shared' | 'exclusive' | 'read-only';

export interface Database {
  kind: 'sqlite' | 'postgres' | 'cluster';
  db: Db;
  /** Names the database in messages. It contains no password. */
  description: string;
  access(): Access;
  /** Reads what other processes have written. Only a store in a cluster has to be told to. */
  refresh?(): Promise<void>;
  /** Runs a transaction that no other writer overlaps. Claims, tickets and the order of the log depend on that. */
  write<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  /** Like `write`, but in PostgreSQL it skips this worker's queue of writes. Locks are renewed with it. */
  writeFirst: Database['write'];
  /** Like `write`, for rows that only pass between a client and its workers. It works on a read-only store too. */
  writeTransient: Database['write'];
  /** Erases deleted and overwritten data from the database's files, as far as is possible while runs go on. */
  compact(): Promise<void>;
}

const WAIT_MS = 30_000;
const CONNECT_MS = 8000;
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
  // Kysely's own transactions are deferred, and a deferred one fails at once if another process has written meanwhile.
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
    kind: 'sqlite',
    db,
    description: `SQLite ${file}`,
    compact: () => db.connection().execute(async () => void sqlite.exec('vacuum; pragma wal_checkpoint(truncate)')),
    access: () => 'shared',
    write,
    writeFirst: write,
    writeTransient: write,
  };
}

export async function openPostgres(url: string): Promise<Database> {
  const { default: pg } = await import('pg');
  const pool = new pg.Pool({ connectionString: url, keepAlive: true, connectionTimeoutMillis: CONNECT_MS });
  // A lost connection fails the query that uses it, which is retried. Without a listener, the event would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  const { host, port, database } = new pg.Client(url);
  const description = `PostgreSQL ${host}:${port}/${database}`;
  const newClient = (timeoutMs: number) =>
    new pg.Client({ connectionString: url, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs });
  endSilentConnections(pool, newClient, description);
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
  const write: Database['write'] = (work) => inTurn(() => writeFirst(work));
  return {
    kind: 'postgres',
    db,
    description,
    compact: async () => void (await sql`vacuum blobs`.execute(db)),
    access: () => 'shared',
    write,
    writeFirst,
    writeTransient: write,
  };
}

export async function hasPostgresStore(db: Db): Promise<boolean> {
  const { rows } = await sql<{ found: boolean }>`select to_regclass('meta') is not null as found`.execute(db);
  return rows[0]?.found === true;
}
