import { listRetired, type RunState } from '../model/run/index.js';
import { readRetired } from './inventory.js';
import { OPEN_STATES } from './runs.js';
import type { Db } from './tables.js';

/** What a worker's metrics say of the store. */
export interface Statistics {
  runs: Map<RunState, number>;
  stuck: number;
  stuckMs: number;
  retired: number;
  overdue: number;
  outbox: number;
  lagMs: number;
  failed: number;
}

export async function readStatistics(db: Db): Promise<Statistics> {
  const count = db.fn.countAll().as('count');
  const open = db.selectFrom('runs').where('runs.state', 'in', OPEN_STATES);
  const runs = await open
    .select(({ fn }) => ['state', count, fn.min<number>('updated_at').as('since')])
    .groupBy('state')
    .execute();
  const stuck = await open
    .innerJoin('steps', (join) => join.onRef('steps.run', '=', 'runs.id').onRef('steps.pass', '=', 'runs.passes'))
    .where('steps.outcome', '=', 'stuck')
    .select(count)
    .executeTakeFirstOrThrow();
  const outbox = await db
    .selectFrom('outbox')
    .innerJoin('events', 'events.seq', 'outbox.seq')
    .select(({ fn }) => [count, fn.min<number | null>('events.at').as('oldest')])
    .executeTakeFirstOrThrow();
  const failed = await db.selectFrom('failed_deliveries').select(count).executeTakeFirstOrThrow();
  const retired = [...(await readRetired(db)).values()].flatMap((records) => listRetired(records, Date.now()));
  return {
    runs: new Map(runs.map((row) => [row.state, Number(row.count)])),
    stuck: Number(stuck.count),
    stuckMs: Math.max(0, Date.now() - (runs.find(({ state }) => state === 'stuck')?.since ?? Date.now())),
    retired: retired.length,
    overdue: retired.filter(({ overdue }) => overdue).length,
    outbox: Number(outbox.count),
    lagMs: Math.max(0, Date.now() - (outbox.oldest ?? Date.now())),
    failed: Number(failed.count),
  };
}

/** Resolves to true if the store answers a query, and rejects otherwise. */
export async function ping(db: Db): Promise<true> {
  await db.selectFrom('meta').select('format').execute();
  return true;
}
