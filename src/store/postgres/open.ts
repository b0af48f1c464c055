import { Kysely, PostgresDialect, sql } from 'kysely';
import type { Database, WriteScope } from '../database.js';
import { STORE_FORMAT } from '../migrations.js';
import type { Db, Tables } from '../tables.js';
import { Pool } from './pool.js';
import { type Session, transact, transactWithin } from './transactions.js';
import { WriteQueue } from './write-queue.js';

const CONNECTIONS = 10;
// The other connections are kept for reads.
const WRITES_AT_ONCE = 7;

/** How long a statement may take. A renewal is of no use once its locks have lapsed, and a migration rewrites tables. */
const STATEMENT_MS = { usual: 20_000, renewal: 4000, bulk: 30 * 60_000 };
// The driver gives up later than the server, and so only if the server has gone silent.
const DRIVER_FACTOR = 1.25;

export async function openPostgres(url: string): Promise<Database> {
  const { default: pg } = await import('pg');
  const { host, port, database } = new pg.Client(url);
  const description = `PostgreSQL ${host}:${port}/${database}`;
  const [main, reserved] = [new Pool(pg, url, CONNECTIONS, description), new Pool(pg, url, 1, description)];
  const end = async (): Promise<void> => void (await Promise.all([main.end(), reserved.end()]));
  const sessionOn = (pool: Pool, statementMs: number): Session => {
    const connect = pool.withTimeout(statementMs * DRIVER_FACTOR);
    return { statementMs, db: new Kysely<Tables>({ dialect: new PostgresDialect({ pool: { connect, end } }) }) };
  };
  const usual = sessionOn(main, STATEMENT_MS.usual);
  const bulk = sessionOn(main, STATEMENT_MS.bulk);
  const renewal = sessionOn(reserved, STATEMENT_MS.renewal);
  // Kysely's `destroy` ends the pools only if that instance has been used.
  usual.db.destroy = end;

  const queue = new WriteQueue(WRITES_AT_ONCE);
  const write = <T>(scope: WriteScope | undefined, work: (tx: Db) => Promise<T>, session = usual): Promise<T> =>
    queue.add(scope, () => transactWithin(session, scope, work));
  return {
    kind: 'postgres',
    db: usual.db,
    description,
    compact: async () => void (await sql`vacuum blobs`.execute(bulk.db)),
    access: () => 'shared',
    backlog: () => queue.waiting + main.waiting,
    write: (work, { isBulk } = {}) => write(undefined, work, isBulk ? bulk : usual),
    writeIn: write,
    writeFirst: (work) => transact(renewal, [], work),
    writeTransient: (work) => write({}, work),
  };
}

/** Whether opening the store will rewrite its tables. */
export async function needsMigration(db: Db): Promise<boolean> {
  if (!(await hasPostgresStore(db))) return false;
  const found = await db.selectFrom('meta').select('format').executeTakeFirst();
  return found !== undefined && found.format < STORE_FORMAT;
}

export async function hasPostgresStore(db: Db): Promise<boolean> {
  const { rows } = await sql<{ found: boolean }>`select to_regclass('meta') is not null as found`.execute(db);
  return rows[0]?.found === true;
}
