import type { HistoryEntry, RunRef } from '../model/run/index.js';
import type { Db } from './tables.js';

/** An installation's last `limit` events, oldest first. */
export async function readHistory(db: Db, installation: string, limit = 200): Promise<HistoryEntry[]> {
  const events = await db
    .selectFrom('events')
    .select(['seq', 'at', 'type', 'data'])
    .where('installation', '=', installation)
    // These two types are bookkeeping: they change records, not real things.
    .where('type', 'not in', ['items.recorded', 'inventory.checkpoint'])
    .orderBy('seq', 'desc')
    .limit(limit)
    .execute();
  return events
    .toReversed()
    .map(({ seq, at, type, data }) => ({ seq, at: new Date(at).toISOString(), type, ...JSON.parse(data) }));
}

/** Whether the log has an approval of this plan for this run. */
export async function wasApproved(db: Db, { installation, workflowId }: RunRef, planId: string): Promise<boolean> {
  const query = db.selectFrom('events').select('data').where('installation', '=', installation);
  const approvals = await query.where('type', '=', 'signal.approve').execute();
  return approvals.some(({ data }) => {
    const event = JSON.parse(data);
    return event.workflowId === workflowId && event.details?.planId === planId;
  });
}
