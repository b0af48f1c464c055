import type { LogEvent } from '../model/run/index.js';
import type { Store } from './store.js';
import { StoreError } from './store-error.js';
import { chunks, type Db } from './tables.js';

export interface OutboxEvent extends Omit<LogEvent, 'change'> {
  seq: number;
  at: number;
}

/** The oldest events that have not reached the queue. */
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
  await store.write((tx) => tx.deleteFrom('outbox').where('seq', 'in', seqs).execute());
}

export interface FailedDelivery {
  id: string;
  target: string;
  type: string;
  installation: string;
  reason: string;
  attempts: number;
  failedAt: string;
  /** It waits for a worker to send it again. */
  resending: boolean;
}

export async function failedDeliveries(db: Db): Promise<FailedDelivery[]> {
  const rows = await db.selectFrom('failed_deliveries').selectAll().orderBy('failed_at').execute();
  return rows.map(({ id, target, notice, reason, attempts, failed_at, resend }) => {
    const { type, subject: installation } = JSON.parse(notice);
    const failedAt = new Date(failed_at).toISOString();
    return { id, target, type, installation, reason, attempts, failedAt, resending: resend === 1 };
  });
}

/** Has the workers send failed deliveries again, or drops them. Gives the ids. */
export function settleFailed(store: Store, action: 'resend' | 'discard', given: string[] | 'all'): Promise<string[]> {
  return store.write(async (tx) => {
    const known = new Set((await tx.selectFrom('failed_deliveries').select('id').execute()).map(({ id }) => id));
    const ids = [...new Set(given === 'all' ? known : given)];
    const unknown = ids.find((id) => !known.has(id));
    if (unknown !== undefined) {
      throw new StoreError(`No failed delivery has the id ${unknown}. See: coppice notifications list`);
    }
    for (const chunk of chunks(ids)) {
      if (action === 'discard') await tx.deleteFrom('failed_deliveries').where('id', 'in', chunk).execute();
      else await tx.updateTable('failed_deliveries').set({ resend: 1 }).where('id', 'in', chunk).execute();
    }
    return ids;
  });
}
