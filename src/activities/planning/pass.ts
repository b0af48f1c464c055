import { at, headsOf, type ThingRecord } from '../../model/core/index.js';
import { deletionCounts, guardReason, type Planned } from '../../model/plan/index.js';
import type { RunReport } from '../../model/run/index.js';
import { describePlan } from '../../model/run/index.js';
import { readBehind, sharers } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { type Draft, planFor, readOldOrders } from './draft.js';
import { afterApplies, forecast } from './forecast.js';
import type { Prepared } from './goal.js';

export interface PassPlan extends Pick<Draft, 'goal' | 'planned' | 'snapshot'> {
  /** The orphans that the pass may really delete: those in its waves that no other installation shares. */
  deleting: ThingRecord[];
  /** Returns why the deletions need approval, or undefined. */
  guard(options: Parameters<typeof guardReason>[2]): string | undefined;
  /** Fills the report's lists of names from the plan. */
  describe(base: RunReport): Promise<RunReport>;
}

/** Plans one pass of any kind. */
export async function planPass(
  { store, providers }: Runtime,
  { context, snapshot, goal }: Prepared,
): Promise<PassPlan> {
  const { records } = snapshot;
  const oldOrders = await readOldOrders(store, snapshot.state);
  const planned = planFor(providers, snapshot, oldOrders, goal);
  const due = dueIn(planned, records);
  const shared = await sharers(
    store.db,
    context.installation,
    due.map(({ key }) => key),
  );
  const isShared = ({ key, memberOf }: ThingRecord): boolean => shared.has(key) || shared.has(memberOf ?? key);
  const deleting = due.filter((record) => !isShared(record));
  const isUnconfirmed = deleting.length > 0 && (await readBehind(store.db, context.installation)).confirm;

  async function describe(base: RunReport): Promise<RunReport> {
    const forecasts = await forecast(providers, deleting, afterApplies(context, goal.items, planned));
    const forecastHolds = new Map(forecasts.flatMap(({ key, held }) => (held ? [[key, held] as const] : [])));
    // The forecast changes only the report. Each step checks for itself, since earlier steps may remove the obstacle.
    const expected =
      forecastHolds.size > 0 ? planFor(providers, snapshot, oldOrders, goal, { forecastHolds }) : planned;
    const heads = headsOf(due);
    const sharing = due.flatMap(({ key, name, memberOf = '' }) => {
      const [claim] = heads.has(key) && shared.has(memberOf) ? [] : shared.at(key);
      return claim ? `${name} stays for the installation ${claim.installation}; only the claim goes.` : [];
    });

    const notes = [...base.notes, ...sharing, ...(forecastHolds.size > 0 ? [CHECKED_AGAIN] : [])];
    const report = describePlan({ ...base, notes }, snapshot, goal, expected);
    const lost = new Map(forecasts.map(({ key, losesData }) => [key, losesData]));
    const losesData = dueIn(lost.size > 0 ? expected : undefined, records).flatMap(({ key, name }) => {
      const reason = lost.get(key);
      return reason ? { item: name, reason } : [];
    });
    return { ...report, losesData };
  }

  return {
    goal,
    planned,
    snapshot,
    deleting,
    guard: (options) =>
      isUnconfirmed
        ? RESTORED
        : deletionCounts(deleting, records)
            .map(({ deletions, of }) => guardReason(deletions, of, options))
            .find(Boolean),
    describe,
  };
}

const RESTORED =
  'the store was restored from a backup, and does not know what other installations have come to share since; ' +
  'apply those first if they may use what this plan deletes';

const CHECKED_AGAIN =
  'What is held for the sake of objects in the cluster is checked again in its turn, and deleted if they have gone by then.';

/** The records of the orphans in a plan's waves. */
function dueIn(planned: Planned | undefined, records: ThingRecord[]): ThingRecord[] {
  const { waves = [], keys = [] } = planned?.deletions ?? {};
  if (waves.length === 0) return [];
  const byKey = new Map(records.map((record) => [record.key, record]));
  return waves.flat().map((node) => byKey.get(at(keys, node)) as ThingRecord);
}
