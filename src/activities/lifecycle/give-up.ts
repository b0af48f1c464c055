import { type Json, valueAt } from '../../model/core/index.js';
import { cutReport, type Ended, emptyReport, hasEnded, type RunReport } from '../../model/run/index.js';
import { readRun } from '../../store/index.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { endWith } from './end.js';

interface Identity {
  id: string;
  workflowId: string;
  installation: string;
}

/** Ends the run as failed, whatever state it is in. What it has left undone stays in the inventory for the next run. */
export async function failRun(runtime: Runtime, run: Identity, reason: string): Promise<Ended> {
  const bare = emptyReport(run.installation, run.workflowId, 'apply');
  const row = await readRun(runtime.store.db, run.id);
  // Whatever broke the run may break its report too.
  const soFar = row ? await reportOfRun(runtime, row).catch((): RunReport => ({ ...bare, state: row.state })) : bare;
  if (hasEnded(soFar.state)) return { ended: cutReport(soFar) };
  const report: RunReport = { ...soFar, state: 'failed', reason };
  return row ? endWith(runtime, row, report) : { ended: report };
}

/** The installation's name in a workflow's input, which has not been checked. */
export function nameIn(input: unknown): string {
  const name = valueAt(input as Json, ['installation', 'name']);
  return typeof name === 'string' ? name.slice(0, 253) : '';
}
