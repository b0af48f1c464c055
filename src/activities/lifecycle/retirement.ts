// What is recorded and notified of a retired thing: its retirement, the reminder, and its expiry.
import { counted, listNames, type ThingRecord } from '../../model/core/index.js';
import {
  hasEnded,
  type LogEvent,
  listRetired,
  type RetiredItem,
  type RunRef,
  type RunReport,
  type StoredPlan,
} from '../../model/run/index.js';
import { type Db, leaseHolder, type RunRow, readRecords, readRetired, type Store } from '../../store/index.js';
import type { Runtime } from '../runtime.js';

const REMINDER_MS = 86_400_000;
const MOST_NAMED = 100;

function eventOf(type: 'items.retired' | 'items.expiring', installation: string, put: ThingRecord[]): LogEvent {
  const retired = listRetired(put, Date.now());
  const [until, items] = [retired[0]?.until, retired.map(({ item }) => item)];
  if (!until) return { type: 'items.recorded', installation, change: { put } };
  return {
    type,
    installation,
    items,
    reason: `${listNames(items)} will be deleted from ${until}`,
    details: { until, count: items.length, retired: retired.slice(0, MOST_NAMED) },
    change: { put },
  };
}

/** Gives the plan's retired orphans their dates. It is called once the applies are ready, and may be repeated. */
export async function beginGrace(store: Store, tx: Db, run: RunRef, plan: StoredPlan): Promise<void> {
  const { installation, workflowId } = run;
  const { takenBack: drop = [], retiring = [] } = plan;
  const dates = new Map(retiring);
  const records = await readRecords(tx, installation, [...dates.keys()]);
  const put = [...records.values()]
    .filter(({ key, retired }) => retired?.until !== dates.get(key)?.until)
    .map((record) => ({ ...record, retired: dates.get(record.key) }));
  if (put.length > 0) await store.append(tx, { ...eventOf('items.retired', installation, put), workflowId });
  if (drop.length > 0) await store.append(tx, { type: 'items.recorded', installation, workflowId, change: { drop } });
}

/** Tells of the things that an open run has deleted after their grace period. */
export async function expiredEvent(
  { plans }: Runtime,
  row: RunRow,
  { deleted }: RunReport,
): Promise<LogEvent | undefined> {
  const { installation, workflow_id: workflowId, plan, state } = row;
  const before = (deleted.length > 0 && plan && !hasEnded(state) && (await plans.get(plan)).expiring) || [];
  const gone = new Set(before.length > 0 ? deleted : []);
  const items = before.filter((item) => gone.has(item));
  if (items.length === 0) return undefined;
  const reason = `${counted(items.length, 'retired item')} deleted: ${listNames(items)}`;
  return { type: 'items.expired', installation, workflowId, items, reason, details: { count: items.length } };
}

/** Sends one reminder for each thing that expires within a day. The mark in its record keeps other workers from repeating it. */
export async function remindOfExpiries(store: Store): Promise<void> {
  if (store.access() === 'read-only') return;
  const now = Date.now();
  const isNext = ({ retired }: ThingRecord): boolean => !retired?.isAnnounced && (retired?.until ?? 0) > now;
  const before = now + REMINDER_MS;
  for (const [installation, records] of await readRetired(store.db, { before })) {
    if (!records.some(isNext)) continue;
    await store.writeIn({ installation }, async (tx) => {
      // A run under way may be about to bring them back, and its plan rests on the inventory as it is.
      if (await leaseHolder(tx, installation)) return;
      const next = (await readRetired(tx, { installation, before })).at(installation).filter(isNext);
      const put = next.map((record) => ({ ...record, retired: { ...record.retired, isAnnounced: true as const } }));
      if (put.length > 0) await store.append(tx, eventOf('items.expiring', installation, put));
    });
  }
}

export const retiredIn = async (db: Db, installation: string): Promise<RetiredItem[]> =>
  listRetired((await readRetired(db, { installation })).at(installation), Date.now());
