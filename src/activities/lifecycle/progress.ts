import type { Activities, RunRef, StoredPlan } from '../../model/run/index.js';
import { type Db, type RunRow, requireLease, requireRun, type Store, updateRun } from '../../store/index.js';
import type { Runtime } from '../runtime.js';

/** Logs the waves that have finished since the last call. Other activities call it, to save one activity for each wave. */
export async function logWaves(store: Store, tx: Db, row: RunRow, plan: StoredPlan, finished: number): Promise<void> {
  if (finished <= row.finished_waves) return;
  const { waves } = plan.report;
  // The report has no wave for orphans that are expected to be held, although they have steps.
  for (let wave = row.finished_waves + 1; wave <= Math.min(finished, waves.length); wave++) {
    await store.append(tx, {
      type: 'wave.finished',
      installation: row.installation,
      workflowId: row.workflow_id,
      details: { wave, waves: waves.length },
    });
  }
  await updateRun(tx, row.id, { finished_waves: finished });
}

/** Stops an attempt that Temporal has given up on, and that the run has left behind. */
export function requirePass({ passes }: RunRow, pass: number): void {
  if (passes !== pass) throw new Error('The run has a later plan than the one of this activity.');
}

async function planOf({ store, plans }: Runtime, run: RunRef): Promise<StoredPlan | undefined> {
  const { plan } = await requireRun(store.db, run.id);
  return plan ? plans.get(plan) : undefined;
}

export async function recordState(runtime: Runtime, request: Parameters<Activities['recordState']>[0]): Promise<void> {
  const { run, state, finishedWaves } = request;
  const plan = await planOf(runtime, run);
  await runtime.store.writeIn({ installation: run.installation }, async (tx) => {
    const row = await requireLease(tx, run);
    if (plan) await logWaves(runtime.store, tx, row, plan, finishedWaves);
    await updateRun(tx, run.id, { state });
  });
}
