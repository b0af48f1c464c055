import { type InventoryChange, revisionsToKeep } from '../model/run/index.js';
import { BULK } from './database.js';
import { existingInstallations, hasNoRecords, readRetired } from './inventory.js';
import { newestEvent, replay } from './replay.js';
import { readRevisions } from './revisions.js';
import { OPEN_STATES } from './runs.js';
import type { Store } from './store.js';
import { sweepBlobs } from './sweep.js';
import { chunks, type Db } from './tables.js';

/** Nothing refers to an input in transit, or to a report that a client has yet to fetch. Only their age protects them. */
export const IN_TRANSIT_MS = 86_400_000;

/** Every job reads all of a store in a cluster, so `tidy` keeps only this many runs of an installation. */
const MOST_RUNS = 50;

const PRUNING = { chore: 'pruning' };

export interface Pruned {
  events: number;
  runs: number;
  blobs: number;
}

interface PruneOptions {
  signal?: AbortSignal;
  /** Nothing from before this time is still in transit. By default, a day ago. */
  settledAt?: number;
}

/** Removes the history from before `before`, and the blobs that nothing needs. Runs, and other calls of it, may go on. */
export async function prune(store: Store, before: number, options: PruneOptions = {}): Promise<Pruned> {
  const { signal, settledAt = Date.now() - IN_TRANSIT_MS } = options;
  const limits = { events: before, runs: Math.min(before, settledAt), blobs: settledAt };
  const pruned = await pruneBefore(store, limits, { signal });
  await store.shrink?.();
  return pruned;
}

/** Prunes a store in which no run works and no other process writes, so that unneeded blobs go at once, and compacts it. */
export async function tidy(store: Store, before: number): Promise<Pruned> {
  const pruned = await pruneBefore(store, { events: before, runs: before, blobs: Date.now() + 1 }, { isIdle: true });
  await store.compact();
  return pruned;
}

async function pruneBefore(
  store: Store,
  before: Record<keyof Pruned, number>,
  { signal, isIdle }: { signal?: AbortSignal; isIdle?: boolean },
): Promise<Pruned> {
  let events = 0;
  for (const { installation, last } of await expiredEvents(store.db, before.events)) {
    signal?.throwIfAborted();
    events += await foldEvents(store, installation, last);
  }
  let runs = await dropRuns(store, before.runs, isIdle && before.runs > 0 ? MOST_RUNS : undefined);
  if (isIdle) runs += await dropDestroyed(store, before.runs);
  const blobs = await sweepBlobs(store, before.blobs, signal);
  await store.writeIn(PRUNING, async (tx) => {
    const stale = Date.now() - IN_TRANSIT_MS;
    // An expired lock is otherwise deleted only when one of its things is wanted again.
    await tx.deleteFrom('attempts').where('deadline', '<', stale).execute();
    await tx.deleteFrom('starts').where('started_at', '<', stale).execute();
    await tx.deleteFrom('workers').where('seen_at', '<', stale).execute();
    await tx.updateTable('upkeep').set({ swept_at: Date.now() }).execute();
  });
  return { events, runs, blobs };
}

export async function lastPrunedAt(db: Db): Promise<number> {
  return (await db.selectFrom('upkeep').select('swept_at').executeTakeFirstOrThrow()).swept_at;
}

/** For each installation, the last event that may go. An event in the outbox stays, and so do those after it. */
async function expiredEvents(db: Db, before: number): Promise<{ installation: string; last: number }[]> {
  // The newest event stays, because the next event's number is counted from it.
  const newest = await newestEvent(db);
  return db
    .selectFrom('events')
    .select(({ fn }) => ['installation', fn.max('seq').as('last')])
    .where('at', '<', before)
    .where('seq', '<', newest)
    .where('type', '!=', 'inventory.checkpoint')
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom('outbox')
            .innerJoin('events as waiting', 'waiting.seq', 'outbox.seq')
            .select('outbox.seq')
            .whereRef('waiting.installation', '=', 'events.installation')
            .whereRef('outbox.seq', '<=', 'events.seq'),
        ),
      ),
    )
    .groupBy('installation')
    .execute();
}

/** Replaces the events up to `last` with one checkpoint, which takes the number of the last that changed the inventory. */
async function foldEvents(store: Store, installation: string, last: number): Promise<number> {
  const count = async (db: Db): Promise<number> => {
    const { events } = await db
      .selectFrom('events')
      .select(({ fn }) => fn.countAll().as('events'))
      .where('installation', '=', installation)
      .where('seq', '<=', last)
      .executeTakeFirstOrThrow();
    return Number(events);
  };
  const found = await count(store.db);
  const { state, version, records } = await replay(store.db, installation, last);
  const change = JSON.stringify({ put: [...records.values()], state } satisfies InventoryChange);
  return store.writeIn({ installation }, async (tx) => {
    // Another worker has folded some of them meanwhile, so the replay may have missed those.
    if ((await count(tx)) !== found) return 0;
    const { numDeletedRows } = await tx
      .deleteFrom('events')
      .where('installation', '=', installation)
      .where('seq', '<=', last)
      .where('seq', '!=', version)
      .executeTakeFirstOrThrow();
    await tx
      .updateTable('events')
      .set({ type: 'inventory.checkpoint', data: '{}', change })
      .where('seq', '=', version)
      .execute();
    return Number(numDeletedRows);
  });
}

/**
 * Deletes ended runs. An installation's newest run stays, because `status` shows it and the next ticket follows its own.
 * Its last success stays for `rollback`.
 */
async function dropRuns(store: Store, before: number, most = 2 ** 30): Promise<number> {
  const expired = await store.db
    .selectFrom('runs')
    .select(['id', 'installation', 'ticket'])
    .where('state', 'not in', OPEN_STATES)
    .where(({ and, or, eb, exists, selectFrom }) => {
      const hasNewer = (count: number) =>
        exists(
          selectFrom('runs as newer')
            .select('newer.id')
            .whereRef('newer.installation', '=', 'runs.installation')
            .where('newer.ticket', '>=', eb('runs.ticket', '+', count)),
        );
      return or([and([eb('updated_at', '<', before), or([eb('ticket', 'is', null), hasNewer(1)])]), hasNewer(most)]);
    })
    .execute();
  const kept = new Map<string, number[]>();
  for (const installation of new Set(expired.map((run) => run.installation))) {
    const revisions = await readRevisions(store.db, installation);
    // After a destroy with a grace period, the revision before it is the way back.
    const hasRetired = (await readRetired(store.db, { installation })).size > 0;
    const [newest, applies] = [revisions.slice(-1), revisions.filter(({ mode }) => mode !== 'destroy')];
    kept.set(installation, [
      ...newest.map(({ number }) => number),
      ...revisionsToKeep(hasRetired ? applies : revisions),
    ]);
  }
  const ids = expired.flatMap(({ id, installation, ticket }) =>
    kept.get(installation)?.includes(ticket ?? 0) ? [] : id,
  );
  for (const chunk of chunks(ids, 20)) {
    await store.writeIn(PRUNING, async (tx) => {
      await tx.deleteFrom('steps').where('run', 'in', chunk).execute();
      await tx.deleteFrom('runs').where('id', 'in', chunk).execute();
    });
  }
  return ids.length;
}

/** Deletes all trace of destroyed installations whose history has expired, such as old previews. Returns their runs' number. */
function dropDestroyed(store: Store, before: number): Promise<number> {
  return store.write(async (tx) => {
    const recentRuns = tx
      .selectFrom('runs')
      .select('installation')
      .where(({ or, eb }) => or([eb('updated_at', '>=', before), eb('state', 'in', OPEN_STATES)]));
    const unfolded = tx.selectFrom('events').select('installation').where('type', '!=', 'inventory.checkpoint');
    const quiet = await tx
      .selectFrom('installations')
      .select('name')
      .where('name', 'not in', recentRuns)
      .where('name', 'not in', unfolded)
      .execute();
    const existing = new Set(await existingInstallations(tx));
    let runs = 0;
    for (const { name } of quiet) {
      if (existing.has(name) || !(await hasNoRecords(tx, name))) continue;
      const ids = tx.selectFrom('runs').select('id').where('installation', '=', name);
      await tx.deleteFrom('steps').where('run', 'in', ids).execute();
      runs += Number((await tx.deleteFrom('runs').where('id', 'in', ids).executeTakeFirstOrThrow()).numDeletedRows);
      await tx.deleteFrom('events').where('installation', '=', name).execute();
      await tx.deleteFrom('installations').where('name', '=', name).execute();
    }
    return runs;
  }, BULK);
}
