// How writers exclude each other in PostgreSQL. A transaction takes these before its work, always in this order, so that
// no two wait for each other:
//
// 1. The store: shared if it has a scope, and else alone.
// 2. The lane of its installation, and of every other that claims one of its keys.
// 3. The keys that its installation does not claim yet. Whoever wants one of the others has to enter its lane in step 2.
//
// Rows that unrelated transactions may both write are left to the very end: see `writeLast`.
import { sql } from 'kysely';
import { hashText } from '../../support/index.js';
import type { WriteScope } from '../database.js';
import type { Db } from '../tables.js';

const STORE_LOCK = 0x636f7070;
// This frees the locks of a worker that has frozen or lost its network.
const LONGEST_IDLE_MS = 30_000;
// By default, PostgreSQL's lock table has room for 64 locks for each connection. Beyond this, the whole store is taken.
const MOST_LANES = 32;

// A wait for other writers is cut into parts of this length, so that it does not look like a silent connection.
const LOCK_WAIT_MS = 5000;
const LOCK_NOT_AVAILABLE = '55P03';

/** Connections, and how long the server lets a statement of a transaction on them take. */
export interface Session {
  db: Db;
  statementMs: number;
}

const installationsInScope = new WeakMap<Db, ReadonlySet<string>>();

const lastWrites = new WeakMap<Db, Map<WriteRows<never>, unknown[][]>>();

type WriteRows<Row> = (tx: Db, rows: Row[]) => Promise<void>;

const laneOfInstallation = (name: string): string => `installation ${name}`;

/** Names the lane that a write takes in any case. Returns undefined if it takes none. */
export function laneOf({ installation, chore }: WriteScope): string | undefined {
  if (installation !== undefined) return laneOfInstallation(installation);
  return chore === undefined ? undefined : `chore ${chore}`;
}

/** Throws if other writers may be changing the installation meanwhile. */
export function requireInWriteScope(tx: Db, installation: string): void {
  if (installationsInScope.get(tx)?.has(installation) !== false) return;
  throw new Error(`a transaction has tried to change ${installation}, which is outside its scope`);
}

/**
 * Has `write` called once with the rows of all calls, just before the commit, so that they are locked only for that
 * moment. Until then only `rowsToWrite` has them. In any other database they are written at once.
 */
export async function writeLast<Row>(tx: Db, rows: Row[], write: WriteRows<Row>): Promise<void> {
  const writes = lastWrites.get(tx);
  if (!writes) return write(tx, rows);
  writes.set(write, [...(writes.get(write) ?? []), rows]);
}

/** The rows that `writeLast` has yet to give to `write`. */
export const rowsToWrite = <Row>(tx: Db, write: WriteRows<Row>): Row[] =>
  (lastWrites.get(tx)?.get(write) ?? []).flat() as Row[];

/** Runs `work` in a transaction, which begins with the statements `locks`. */
export function transact<T>({ db, statementMs }: Session, locks: string[], work: (tx: Db) => Promise<T>): Promise<T> {
  // All settings end with the transaction, since a pooler gives the connection to another client then.
  const opening = [
    // Under a stricter default, the transaction would see the store as it was before it got its locks.
    'begin isolation level read committed',
    `set local idle_in_transaction_session_timeout = ${LONGEST_IDLE_MS}`,
    `set local statement_timeout = ${statementMs}`,
    `set local lock_timeout = ${LOCK_WAIT_MS}`,
    ...locks,
    'set local lock_timeout to default',
  ].join('; ');
  return db.connection().execute(async (tx) => {
    try {
      while (!(await tryToBegin(tx, opening))) await sql`rollback`.execute(tx);
      const writes = new Map<WriteRows<never>, unknown[][]>();
      lastWrites.set(tx, writes);
      const result = await work(tx);
      for (const [write, rows] of writes) await write(tx, rows.flat() as never[]);
      await sql`commit`.execute(tx);
      return result;
    } catch (error) {
      // This fails only if the connection is lost, and the transaction with it.
      await sql`rollback`.execute(tx).catch(() => {});
      throw error;
    }
  });
}

async function tryToBegin(tx: Db, opening: string): Promise<boolean> {
  try {
    await sql.raw(opening).execute(tx);
    return true;
  } catch (error) {
    if ((error as { code?: string }).code === LOCK_NOT_AVAILABLE) return false;
    throw error;
  }
}

/** Runs `work` once, in a transaction that no other writer in its scope overlaps. */
export async function transactWithin<T>(
  session: Session,
  scope: WriteScope | undefined,
  work: (tx: Db) => Promise<T>,
): Promise<T> {
  const installations = new Set(scope?.installation === undefined ? [] : [scope.installation]);
  while (scope && installations.size <= MOST_LANES) {
    const lanes = [laneOf(scope) ?? [], ...[...installations].map(laneOfInstallation)].flat();
    const done = await transact(session, sharedLocks(lanes), async (tx) => {
      const missing = (await lockKeys(tx, scope)).filter((name) => !installations.has(name));
      for (const name of missing) installations.add(name);
      // Their lanes come before the keys, so the transaction begins again.
      if (missing.length > 0) return undefined;
      installationsInScope.set(tx, installations);
      return { result: await work(tx) };
    });
    if (done) return done.result;
  }
  return transact(session, [`select pg_advisory_xact_lock(${STORE_LOCK})`], work);
}

function sharedLocks(lanes: string[]): string[] {
  const hashes = [...new Set(lanes.map((lane) => hashText(lane).slice(0, 16)))].sort();
  return [
    `select pg_advisory_xact_lock_shared(${STORE_LOCK})`,
    ...hashes.map((hash) => `select pg_advisory_xact_lock(x'${hash}'::bigint)`),
  ];
}

/**
 * Locks the keys that are new to the installation, and returns the installations that claim any of the keys. A key is
 * locked by inserting it, which makes the next insert wait for this transaction and takes no room in the lock table.
 */
async function lockKeys(tx: Db, { installation, keys = [] }: WriteScope): Promise<string[]> {
  if (keys.length === 0) return [];
  await sql`insert into new_claims
    select distinct wanted collate "C" from unnest(${keys}::text[]) as wanted
    where not exists (select from items where key = wanted and installation = ${installation})
    order by 1`.execute(tx);
  // Only a statement of its own sees what was committed while the insert waited.
  const { rows } = await sql<{ installation: string }>`
    with wanted as (select unnest(${keys}::text[]) as key),
      cleared as (delete from new_claims where key in (select key from wanted)),
      claims as (select installation, uid from wanted join items using (key))
    select installation from claims
    union select installation from wanted join covers using (key)
    union select items.installation from claims join items using (uid) where claims.installation = ${installation}
    limit ${sql.lit(MOST_LANES + 1)}`.execute(tx);
  return rows.map((row) => row.installation);
}
