import type { Client } from '@temporalio/client';
import type { Ended, EventType } from '../../model/run/index.js';
import { cutReport, hasEnded, type RunReport } from '../../model/run/index.js';
import type { Db, RunRow, Store } from '../../store/index.js';
import { openRuns, releaseLease, requireRun, updateRun } from '../../store/index.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { isChainClosed } from './chains.js';

/** Records the run's last report and frees its lease. */
export async function endRun(store: Store, tx: Db, row: RunRow, report: RunReport): Promise<void> {
  const { state, planId, reason, problems } = report;
  await store.append(tx, {
    type: `run.${state}` as EventType,
    installation: row.installation,
    workflowId: row.workflow_id,
    reason: reason ?? problems[0]?.message,
    details: {
      planId,
      ...Object.fromEntries(
        (['create', 'update', 'deleted', 'abandoned', 'held', 'stuck', 'failed'] as const).map((list) => [
          list,
          report[list].length,
        ]),
      ),
    },
  });
  await updateRun(tx, row.id, { state, input: null, report: await store.blobs.put(tx, JSON.stringify(report)) });
  await releaseLease(tx, row);
}

/** Ends the run with this report unless it has ended already. */
export async function endWith({ store }: Runtime, id: string, report: RunReport): Promise<Ended> {
  await store.write(async (tx) => {
    const row = await requireRun(tx, id);
    if (!hasEnded(row.state)) await endRun(store, tx, row, report);
  });
  return { ended: cutReport(report) };
}

/** Returns the open runs, oldest first. A run whose workflow has closed is recorded as failed and left out. */
export async function liveRuns(runtime: Runtime, client: Client, installation?: string): Promise<RunRow[]> {
  const live: RunRow[] = [];
  for (const row of await openRuns(runtime.store.db, installation)) {
    if (!(await isChainClosed(client, row))) {
      live.push(row);
      continue;
    }
    const reason = 'its workflow was terminated; the next run takes up what it left';
    await endWith(runtime, row.id, { ...(await reportOfRun(runtime, row)), state: 'failed', reason });
  }
  return live;
}
