import { at, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { compareContents, deletionCounts, guardReason, type Planned } from '../../model/plan/index.js';
import type { RunReport, StoredPlan } from '../../model/run/index.js';
import { readBehind, type Snapshot, sharers } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { describeContents } from './describe-contents.js';
import { type Draft, describePlan, type Goal, planFor, readOldOrders } from './draft.js';
import { findDropped } from './dropped.js';
import { afterApplies, forecast } from './forecast.js';

export interface PassPlan extends Pick<Draft, 'goal' | 'planned' | 'specs' | 'contents'> {
  /** The orphans that the pass may really delete: those in its waves that no other installation shares. */
  deleting: ThingRecord[];
  /** The inventory, with the objects that releases drop. */
  records: ThingRecord[];
  /** Returns why the deletions need approval, or undefined. */
  guard(options: Parameters<typeof guardReason>[2]): string | undefined;
  /** Fills the report's lists of names from the plan. */
  describe(base: RunReport): Promise<RunReport>;
}

/**
 * Plans one pass of any kind. The objects that releases drop become orphans first, so that the planner, the guards and
 * the report treat them like all others. For a rollback, `undoing` has the ids of the runs that it undoes.
 */
export async function planPass(
  { store, providers }: Runtime,
  context: ExpandContext,
  snapshot: Snapshot,
  wanted: Goal,
  undoing?: string[],
): Promise<PassPlan> {
  const { items, contents = new Map(), changes = new Map(), revived = [] } = wanted;
  const diff = compareContents(snapshot.records.concat(revived), items, contents, droppedIn(changes));
  const dropped = await findDropped(providers, context, items, diff.dropped, undoing);
  dropped.records.push(...revived);
  const absorbed = diff.moves.flatMap(({ key, from }) => (key === from ? key : []));
  // A thing that gains or loses an object gets a step even if its spec is unchanged. The step takes the object over, or
  // records that it has left.
  const receivers = [...diff.moves.map(({ to }) => to), ...diff.dropped.keys()].map(
    (key) => [key, 'doubtful'] as const,
  );
  const goal: Goal = {
    ...wanted,
    undoing: undoing?.length ? undoing : undefined,
    findings: receivers.length > 0 ? new Map([...receivers, ...wanted.findings]) : wanted.findings,
    hints: wanted.hints.concat(dropped.hints),
  };
  const oldOrders = await readOldOrders(store, snapshot.state);
  const planned = planFor(providers, snapshot, oldOrders, goal, { dropped, absorbed });

  const records = snapshot.records.concat(dropped.records);
  const due = dueIn(planned, records);
  const shared = await sharers(
    store.db,
    context.installation,
    due.map(({ key }) => key),
  );
  const deleting = due.filter(({ key }) => !shared.has(key));
  const isUnconfirmed = deleting.length > 0 && (await readBehind(store.db, context.installation)).confirm;
  const stepping = planned.applies.items.filter((_, node) => planned.applies.actions[node]);
  const changesContents =
    diff.moves.length > 0 || stepping.some((place) => providers.get(at(items, place).type)?.detach);

  async function describe(base: RunReport): Promise<RunReport> {
    const forecasts = await forecast(providers, deleting, {
      ...afterApplies(context, records, contents, planned),
      undoing,
    });
    const forecastHolds = new Map(forecasts.flatMap(({ key, held }) => (held ? [[key, held] as const] : [])));
    // The forecast changes only the report. Each step checks for itself, since earlier steps may remove the obstacle.
    const expected =
      forecastHolds.size > 0
        ? planFor(providers, snapshot, oldOrders, goal, { dropped, absorbed, forecastHolds })
        : planned;
    const sharing = due.flatMap(({ key, name }) => {
      const [claim] = shared.at(key);
      return claim ? `${name} stays for the installation ${claim.installation}; only the claim goes.` : [];
    });
    const coOwners = [...(await sharers(store.db, context.installation, [...diff.dropped.keys()])).values()].flat();
    for (const { installation, record } of coOwners) {
      sharing.push(
        `The installation ${installation} shares ${record.name}, and loses the objects that this plan drops from it.`,
      );
    }
    const notes = [...base.notes, ...sharing, ...dropped.notes, ...(forecastHolds.size > 0 ? [CHECKED_AGAIN] : [])];
    const report = describePlan({ ...base, notes }, { ...snapshot, records }, goal, expected);
    const lost = new Map(forecasts.map(({ key, losesData }) => [key, losesData]));
    const losesData = dueIn(lost.size > 0 ? expected : undefined, records).flatMap(({ key, name }) => {
      const reason = lost.get(key);
      return reason ? { item: name, reason } : [];
    });
    return describeContents({ ...report, losesData }, goal, diff, records);
  }

  return {
    goal,
    planned,
    specs: dropped.specs,
    contents: changesContents ? ({ leaving: diff.leaving, absorbed } satisfies StoredPlan['contents']) : undefined,
    deleting,
    records,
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

const droppedIn = (changes: NonNullable<Goal['changes']>): Map<string, string[]> =>
  new Map(
    [...changes].map(([release, list]) => [release, list.flatMap(({ key, change }) => (change === 'drop' ? key : []))]),
  );

/** The records of the orphans in a plan's waves. */
function dueIn(planned: Planned | undefined, records: ThingRecord[]): ThingRecord[] {
  const { waves = [], keys = [] } = planned?.deletions ?? {};
  if (waves.length === 0) return [];
  const byKey = new Map(records.map((record) => [record.key, record]));
  return waves.flat().map((node) => byKey.get(at(keys, node)) as ThingRecord);
}
