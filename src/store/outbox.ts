import type { Attribution, LogEvent } from '../model/run/index.js';
import { attributionsOf } from './fleet.js';
import type { Store } from './store.js';
import type { Db } from './tables.js';

export interface OutboxEvent extends Omit<LogEvent, 'change'> {
  seq: number;
  at: number;
  /** That of the event's run. */
  run?: Attribution;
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
  const events = rows.map(({ data, ...row }): OutboxEvent => ({ ...JSON.parse(data), ...row }));
  const runs = await attributionsOf(
    db,
    events.flatMap(({ workflowId }) => workflowId ?? []),
  );
  return events.map((event) => ({ ...event, run: runs.get(event.workflowId ?? '') }));
}

export async function clearOutbox(store: Store, events: OutboxEvent[]): Promise<void> {
  const seqs = events.map(({ seq }) => seq);
  await store.writeIn({ chore: 'outbox' }, (tx) => tx.deleteFrom('outbox').where('seq', 'in', seqs).execute());
}
