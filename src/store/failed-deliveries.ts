import type { Store } from './store.js';
import { StoreError } from './store-error.js';
import { chunks, type Db, type Tables } from './tables.js';

const SCOPE = { chore: 'failed deliveries' };

export interface FailedDelivery {
  id: string;
  target: string;
  type: string;
  installation: string;
  reason: string;
  attempts: number;
  failedAt: string;
  /** Whether a person has asked for it to be sent again, and no worker has done so yet. */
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

/** Marks failed deliveries for the workers to send again, or drops them. Returns their ids. */
export function settleFailed(store: Store, action: 'resend' | 'discard', given: string[] | 'all'): Promise<string[]> {
  return store.writeIn(SCOPE, async (tx) => {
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

export async function recordFailed(store: Store, rows: Tables['failed_deliveries'][]): Promise<void> {
  await store.writeIn(SCOPE, (tx) =>
    tx
      .insertInto('failed_deliveries')
      .values(rows)
      .onConflict((conflict) =>
        conflict
          .columns(['id', 'target'])
          .doUpdateSet(({ ref }) => ({ reason: ref('excluded.reason'), failed_at: ref('excluded.failed_at') })),
      )
      .execute(),
  );
}

export type Resend = Pick<Tables['failed_deliveries'], 'id' | 'notice' | 'failed_at'>;

/** The oldest failed deliveries that a person has asked to send to `target` again. */
export function readResends(db: Db, target: string, limit: number): Promise<Resend[]> {
  return db
    .selectFrom('failed_deliveries')
    .select(['id', 'notice', 'failed_at'])
    .where('target', '=', target)
    .where('resend', '=', 1)
    .orderBy('failed_at')
    .limit(limit)
    .execute();
}

export function clearResends(store: Store, target: string, resends: Resend[]): Promise<void> {
  return store.writeIn(SCOPE, async (tx) => {
    const ofTarget = tx.deleteFrom('failed_deliveries').where('target', '=', target);
    // A row with another time is a new failure, which a second worker has recorded meanwhile.
    for (const { id, failed_at } of resends)
      await ofTarget.where('id', '=', id).where('failed_at', '=', failed_at).execute();
  });
}
