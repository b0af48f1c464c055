import { mkdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import type Libsql from 'libsql';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { isSqliteBusy, poll, SHRINKING_PRAGMAS } from '../support/index.js';
import type { Db, Tables } from './tables.js';

/**
 * `shared`: other processes may write too. `exclusive`: this process has the turn, and no other can write. `read-only`: it
 * does not have the turn, and `write` rejects.
 */
export type Access = 'shared' | 'exclusive' | 'read-only';

/**
 * What a write has to have to itself. `{}` is nothing, for rows that stand alone. Only PostgreSQL lets writes with
 * different scopes overlap.
 */
export interface WriteScope {
  /** Its inventory, events, runs, steps and lease. */
  installation?: string;
  /**
   * With `installation`: the things that the write newly claims, or whose other claims it reads. The installations that
   * claim them are then in its scope too.
   */
  keys?: string[];
  /** In place of `installation`: work of which the workers should not do two rounds at once. */
  chore?: string;
}

export const BULK = { isBulk: true };

export interface Database {
  kind: 'sqlite' | 'postgres' | 'cluster';
  db: Db;
  /** Names the database in messages. It contains no password. */
  description: string;
  access(): Access;
  /** How many queries and transactions wait for a connection. Only PostgreSQL has several. */
  backlog?(): number;
  /** Reads what other processes have written. Only a store in a cluster has to be told to. */
  refresh?(): Promise<void>;
  /**
   * Runs a transaction that no other writer overlaps. `isBulk` lets a statement that goes through whole tables take half
   * an hour, so a connection that goes silent is noticed only then.
   */
  write<T>(work: (tx: Db) => Promise<T>, options?: { isBulk?: boolean }): Promise<T>;
  /** Runs a transaction that no other writer in its scope overlaps. */
  writeIn<T>(scope: WriteScope, work: (tx: Db) => Promise<T>): Promise<T>;
  /** For renewing locks. In PostgreSQL it has a connection of its own, and neither waits for writers nor excludes them. */
  writeFirst<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  /** Like `writeIn({})`, for rows that only pass between a client and its workers. It works on a read-only store too. */
  writeTransient: Database['write'];
  /** Erases deleted and overwritten data from the database's files, as far as is possible while runs go on. */
  compact(): Promise<void>;
  /** Gives back the space of deleted rows now, and makes nobody wait. Only SQLite has to be told to. */
  shrink?(): Promise<void>;
}

const WAIT_MS = 30_000;
const CACHE_KIB = 32_768;
// A statement keeps the values that it last ran with, so it is not kept for long.
const STATEMENTS = { max: 100, ttl: 5000, ttlAutopurge: true };
// A new file takes `auto_vacuum` only before its journal mode is set.
const PRAGMAS = [
  `busy_timeout=${WAIT_MS}`,
  ...SHRINKING_PRAGMAS,
  'journal_mode=wal',
  'synchronous=full',
  `cache_size=-${CACHE_KIB}`,
];

/** Where two processes set up a new file together, SQLite refuses one of them at once, in spite of `busy_timeout`. */
async function setPragmas(sqlite: Libsql.Database): Promise<void> {
  const deadline = Date.now() + WAIT_MS;
  const trySetting = (): boolean => {
    try {
      for (const pragma of PRAGMAS) sqlite.exec(`pragma ${pragma}`);
      return true;
    } catch (error) {
      if (!isSqliteBusy(error) || Date.now() > deadline) throw error;
      return false;
    }
  };
  await poll(trySetting, { everyMs: 10 });
}

/**
 * By file, the queue of this process's writers. SQLite waits for a lock by blocking the thread, which a transaction of
 * another connection in the same process needs in order to end.
 */
const writers = new Map<string, LimitFunction>();

function writersOf(file: string): LimitFunction {
  const path = join(realpathSync(dirname(file)), basename(file));
  if (!writers.has(path)) writers.set(path, pLimit(1));
  return writers.get(path) as LimitFunction;
}

export async function openSqlite(file: string): Promise<Database> {
  const { default: Sqlite } = await import('libsql');
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const sqlite = new Sqlite(file);
  const inTurn = writersOf(file);
  await inTurn(() => setPragmas(sqlite));
  // Each wave of a run uses the same statements, and preparing them takes a quarter of their time.
  const statements = new LRUCache<string, object>({ ...STATEMENTS, memoMethod: (text) => sqlite.prepare(text) });
  const database = {
    prepare: (text: string) => statements.memo(text),
    close() {
      statements.clear();
      sqlite.close();
    },
  };
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: database as SqliteDatabase }) });
  const alone: Database['write'] = (work) => inTurn(() => db.connection().execute(work));
  // Kysely's own transactions are deferred, and a deferred one fails at once if another process has written meanwhile.
  const write: Database['write'] = (work) =>
    alone(async (tx) => {
      sqlite.exec('begin immediate');
      try {
        const result = await work(tx);
        sqlite.exec('commit');
        return result;
      } finally {
        if (sqlite.inTransaction) sqlite.exec('rollback');
      }
    });
  const exec = (text: string): Promise<void> => alone(async () => void sqlite.exec(text));
  return {
    kind: 'sqlite',
    db,
    description: `SQLite ${file}`,
    compact: () => exec('vacuum; pragma wal_checkpoint(truncate)'),
    shrink: () => exec('pragma wal_checkpoint(passive)'),
    access: () => 'shared',
    write,
    writeIn: (_, work) => write(work),
    writeFirst: write,
    writeTransient: write,
  };
}
