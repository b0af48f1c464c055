import type { InPass, StoredPlan } from '../../model/run/index.js';
import { readRecords, readStepRange, requireLease } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { isOutdated } from '../steps/outdated.js';
import { requirePass } from './progress.js';
import { beginGrace } from './retirement.js';

/** Whether the run may have to plan again after this plan's applies. */
export const mayReplan = ({ providers }: Runtime, plan: StoredPlan): boolean =>
  plan.unapproved !== undefined ||
  isOutdated(providers, plan, 'apply') ||
  plan.applies.some((step) => step?.item.role === 'base');

/**
 * Runs once the applies have ended. Returns `replan` if some wait for another plan, or the deletions for an approval.
 * Otherwise everything is ready, and it drops the edges of earlier runs from the records and begins the grace periods.
 */
export async function finishApplies(runtime: Runtime, { run, pass }: InPass): Promise<'replan' | undefined> {
  const { store, plans } = runtime;
  const plan = await plans.get(pass.plan);
  const edgesOf = new Map(plan.finalEdges);
  const { installation, workflowId } = run;
  return store.writeIn({ installation }, async (tx) => {
    requirePass(await requireLease(tx, run), pass.number);
    const results = mayReplan(runtime, plan)
      ? await readStepRange(tx, { run: run.id, pass: pass.number, phase: 'apply' })
      : [];
    if (
      plan.unapproved ||
      isOutdated(runtime.providers, plan, 'apply') ||
      results.some(({ outcome }) => outcome === 'held')
    )
      return 'replan';
    const records = await readRecords(tx, installation, [...edgesOf.keys()]);
    const put = [...records.values()].map((record) => ({ ...record, edges: edgesOf.get(record.key) ?? [] }));
    if (put.length > 0) await store.append(tx, { type: 'items.recorded', installation, workflowId, change: { put } });
    await beginGrace(store, tx, run, plan);
    return undefined;
  });
}
