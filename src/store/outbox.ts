import type { LogEvent } from '../model/run/index.js';
import type { Store } from './store.js';
import type { Db } from './tables.js';

export interface OutboxEvent extends Omit<LogEvent, 'change'> {
  seq: number;
  at: number;
}

/** The oldest events that have not reached the queue. No cursor is kept, since a lower number may be committed later. */
export async function readOutbox(db: Db, limit: number): Promise<OutboxEvent[]> {
  const rows = await db
    .selectFrom('outbox')
    .innerJoin('events', 'events.seq', 'outbox.seq')
    .select(['events.seq', 'at', 'installation', 'type', 'data'])
    .orderBy('outbox.seq')
    .limit(limit)
    .execute();
  return rows.map(({ data, ...row }) => ({ ...JSON.parse(data), ...row }));
}

export async function clearOutbox(store: Store, events: OutboxEvent[]): Promise<void> {
  const seqs = events.map(({ seq }) => seq);
  await store.writeIn({ chore: 'outbox' }, (tx) => tx.deleteFrom('outbox').where('seq', 'in', seqs).execute());
}
