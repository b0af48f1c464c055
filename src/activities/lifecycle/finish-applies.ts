import { settleContents } from '../../model/plan/index.js';
import type { InPass, RunRef, StoredPlan } from '../../model/run/index.js';
import { type Db, readRecords, readSnapshot, requireLease, type Store, sharers } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { passOnNeeds } from '../steps/inheritance.js';
import { requirePass } from './progress.js';

/**
 * Runs once everything applied is ready. Drops the edges of earlier runs from the records, and completes the moves into
 * and out of releases. Returns `replan` if releases turned out to contain other objects than planned.
 */
export async function finishApplies({ store, plans }: Runtime, { run, pass }: InPass): Promise<'replan' | undefined> {
  const plan = await plans.get(pass.plan);
  const edgesOf = new Map(plan.finalEdges);
  const { installation, workflowId } = run;
  return store.writeIn({ installation, keys: plan.contents?.absorbed }, async (tx) => {
    requirePass(await requireLease(tx, run), pass.number);
    const records = await readRecords(tx, installation, [...edgesOf.keys()]);
    const put = [...records.values()].map((record) => ({ ...record, edges: edgesOf.get(record.key) ?? [] }));
    if (put.length > 0) await store.append(tx, { type: 'items.recorded', installation, workflowId, change: { put } });
    return plan.contents && (await completeMoves(store, tx, run, plan)) ? 'replan' : undefined;
  });
}

/** Returns whether the deletions must be planned again. */
async function completeMoves(store: Store, tx: Db, run: RunRef, plan: StoredPlan): Promise<boolean> {
  const { installation, workflowId } = run;
  const { records } = await readSnapshot(tx, installation);
  const { put, absorbed, needsReplan } = settleContents(records, new Set(plan.orphans), plan.contents?.absorbed ?? []);
  if (put.length > 0) await store.append(tx, { type: 'items.recorded', installation, workflowId, change: { put } });
  if (absorbed.length === 0) return needsReplan;
  const drop = absorbed.map(({ key }) => key);
  await passOnNeeds({ store, installation }, tx, absorbed, await sharers(tx, installation, drop));
  const items = absorbed.map(({ name }) => name);
  await store.append(tx, {
    type: 'items.moved',
    installation,
    workflowId,
    items,
    reason: 'now part of a release',
    change: { drop },
  });
  return needsReplan;
}
