import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { addKeyIds, keyIdsInUse } from './keys.js';
import { StoreError } from './store-error.js';
import { type Db, isPostgres } from './tables.js';

/**
 * Entry N takes a store from format N to N + 1. A released entry is never edited. Both databases run the same text:
 * SQLite keeps bytes in a column of any type, `bytea` included.
 */
const MIGRATIONS: string[][] = [
  [
    `create table events (seq integer primary key, at double precision not null, installation text not null,
       type text not null, data text not null, change text)`,
    'create index events_by_installation on events (installation, seq)',
    'create table outbox (seq integer primary key)',
    `create table failed_deliveries (id text not null, target text not null, notice text not null, reason text not null,
       attempts integer not null, failed_at double precision not null, resend integer not null,
       primary key (id, target))`,
    'create table upkeep (pruned_at double precision not null, moved_to text)',
    'insert into upkeep (pruned_at) values (0)',
    'create table blobs (hash text primary key, touched_at double precision not null, data bytea not null)',
    'create table installations (name text primary key, state text, version integer not null)',
    `create table items (installation text not null, key text not null, type text not null, uid text,
       state text not null, record text not null, primary key (key, installation))`,
    'create index items_by_installation on items (installation, type)',
    'create index items_by_uid on items (uid) where uid is not null',
    `create table covers (key text not null, installation text not null, owner text not null,
       primary key (key, installation, owner))`,
    'create index covers_by_owner on covers (owner, installation)',
    `create table runs (id text primary key, workflow_id text not null, installation text not null, ticket integer,
       state text not null, passes integer not null, plan text, finished_waves integer not null, input text,
       report text, updated_at double precision not null)`,
    'create unique index runs_by_ticket on runs (installation, ticket)',
    'create index runs_by_workflow on runs (workflow_id)',
    'create index runs_by_state on runs (state)',
    'create table leases (installation text primary key, ticket integer not null, inherited integer not null)',
    `create table steps (run text not null, pass integer not null, phase text not null, node integer not null,
       outcome text not null, reason text, failures integer not null, watch integer not null, finalizer text,
       primary key (run, pass, phase, node))`,
    `create table attempts (id text primary key, installation text not null, ticket integer not null,
       keys text not null, deadline double precision not null)`,
  ],
  [
    'alter table runs add column temporal text',
    'alter table runs add column runner text',
    'alter table runs add column revision text',
    'alter table runs add column seen_at double precision',
    'create table sealing_keys (id text primary key)',
    'create table restores (installation text primary key, reapply integer not null, confirm integer not null)',
    'alter table upkeep add column restored_at double precision',
    'alter table steps add column since double precision',
    'alter table steps add column waiting text',
    'alter table steps add column request text',
    'alter table attempts add column worker text',
    'alter table attempts add column task text',
    'alter table blobs add column pieces text',
    'alter table blobs add column transient integer',
    'create index blobs_with_pieces on blobs (touched_at) where pieces is not null',
    // A worker of release 0.1 that is still running would sweep the pieces away. Its pruning fails without this column.
    'alter table upkeep rename column pruned_at to swept_at',
  ],
  [
    'create table stamps (id text primary key, made_at double precision not null, used_by text not null)',
    'create index stamps_by_age on stamps (made_at)',
    'alter table steps add column cause text',
    `update steps set cause = '{"kind":"skipped"}' where reason = 'it was skipped'`,
    `update steps set request = replace(request, '"reason":', '"cause":{"kind":"skipped"},"reason":')
       where request like '%"reason":"it was skipped"%'`,
    `create table starts (id text primary key, workflow_id text not null, installation text not null,
       mode text not null, started_at double precision not null)`,
    'create index starts_by_installation on starts (installation)',
    `create table workers (id text primary key, task_queue text not null, types text not null,
       seen_at double precision not null)`,
    'alter table items add column retired_until double precision',
    'create index items_by_expiry on items (retired_until) where retired_until is not null',
  ],
];

/** What entry N adds in PostgreSQL alone. */
const POSTGRES_MIGRATIONS: string[][] = [
  [],
  [
    'create unlogged table new_claims (key text collate "C" primary key)',
    'create index attempts_by_key on attempts using gin ((keys::jsonb)) with (fastupdate = off)',
    // SQLite's integers have 64 bits already. With 32, a large fleet would run out of event numbers within months.
    // The outbox comes first, as in the query of a worker that is still running. The other order would deadlock with it.
    'alter table outbox alter column seq type bigint',
    'alter table events alter column seq type bigint',
    'alter table installations alter column version type bigint',
    'create sequence event_numbers owned by events.seq',
    "select setval('event_numbers', max(seq)) from events",
    // A move brings events with their numbers, and a worker of release 0.1 counts on from the highest. Both write alone.
    `create function skip_event_number() returns trigger language plpgsql set search_path from current as $$ begin
       perform setval('event_numbers', new.seq) from event_numbers where new.seq > last_value or not is_called;
       return null;
     end $$`,
    'create trigger numbered after insert on events for each row execute function skip_event_number()',
  ],
  // Each has one row. Under a publication, PostgreSQL refuses to change a table that has no key.
  ['alter table meta add primary key (store_id)', 'alter table upkeep add primary key (swept_at)'],
];

export const STORE_FORMAT = MIGRATIONS.length;

export function requireKnownFormat(format: number): void {
  if (format <= STORE_FORMAT) return;
  throw new StoreError(
    `The store has format ${format}, and this Coppice reads up to ${STORE_FORMAT}. Upgrade Coppice.`,
  );
}

/** Brings the store to the format `wanted` and returns its id. Call it in a transaction that excludes other writers. */
export async function migrate(tx: Db, wanted = STORE_FORMAT): Promise<string> {
  await sql`create table if not exists meta (store_id text not null, format integer not null)`.execute(tx);
  const found = await tx.selectFrom('meta').selectAll().executeTakeFirst();
  const { store_id, format } = found ?? { store_id: randomUUID(), format: 0 };
  requireKnownFormat(format);
  if (format === wanted) return store_id;
  const entries = MIGRATIONS.map((both, entry) => [
    ...both,
    ...(isPostgres(tx) ? (POSTGRES_MIGRATIONS[entry] ?? []) : []),
  ]);
  for (const statement of entries.slice(format, wanted).flat()) await sql.raw(statement).execute(tx);
  // Format 1 did not list the keys that its blobs are sealed with.
  if (format === 1) await addKeyIds(tx, await keyIdsInUse(tx));
  await tx.deleteFrom('meta').execute();
  await tx.insertInto('meta').values({ store_id, format: wanted }).execute();
  return store_id;
}
