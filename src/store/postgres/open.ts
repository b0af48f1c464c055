import { Kysely, PostgresDialect, sql } from 'kysely';
import type { Database, Scope } from '../database.js';
import type { Db, Tables } from '../tables.js';
import { endSilentConnections } from './silence.js';
import { transact, transactWithin } from './transactions.js';
import { WriteQueue } from './write-queue.js';

const CONNECT_MS = 8000;
const CONNECTIONS = 10;
// The other connections are kept for reads.
const WRITES_AT_ONCE = 7;

export async function openPostgres(url: string): Promise<Database> {
  const { default: pg } = await import('pg');
  const { host, port, database } = new pg.Client(url);
  const description = `PostgreSQL ${host}:${port}/${database}`;
  const newClient = (timeoutMs: number) =>
    new pg.Client({ connectionString: url, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs });
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const newPool = (max: number) => {
    const pool = new pg.Pool({
      connectionString: url,
      max,
      types,
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_MS,
    });
    // A lost connection fails the query that uses it, which is retried. Without a listener, the event would end the process.
    pool.on('error', () => {});
    pool.on('connect', (client) => client.on('error', () => {}));
    endSilentConnections(pool, newClient, description);
    return pool;
  };
  const [main, reserved] = [newPool(CONNECTIONS), newPool(1)];
  const end = async (): Promise<void> => void (await Promise.all([main.end(), reserved.end()]));
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: { connect: () => main.connect(), end } }) });
  const first = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: reserved }) });

  const queue = new WriteQueue(WRITES_AT_ONCE);
  const write = <T>(scope: Scope | undefined, work: (tx: Db) => Promise<T>): Promise<T> =>
    queue.add(scope, () => transactWithin(db, scope, work));
  return {
    kind: 'postgres',
    db,
    description,
    compact: async () => void (await sql`vacuum blobs`.execute(db)),
    access: () => 'shared',
    backlog: () => queue.waiting + main.waitingCount,
    write: (work) => write(undefined, work),
    writeIn: write,
    writeFirst: (work) => transact(first, [], work),
    writeTransient: (work) => write({}, work),
  };
}

export async function hasPostgresStore(db: Db): Promise<boolean> {
  const { rows } = await sql<{ found: boolean }>`select to_regclass('meta') is not null as found`.execute(db);
  return rows[0]?.found === true;
}
