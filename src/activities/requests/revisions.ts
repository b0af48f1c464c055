import { Context } from '@temporalio/activity';
import { hasEnded, type Request, type RevisionSummary, type RunReport } from '../../model/run/index.js';
import { readRevisions, readState } from '../../store/index.js';
import { liveRuns } from '../lifecycle/live-runs.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { unknownInstallation } from './refused.js';

// The changes of each revision are in its report, which may be large.
const REVISIONS_DESCRIBED = 100;
const ITEMS_NAMED = 10;

export async function revisions(runtime: Runtime, { installation }: Request<'revisions'>): Promise<RevisionSummary[]> {
  const { db } = runtime.store;
  const open = new Set((await liveRuns(runtime, Context.current().client, installation)).map(({ id }) => id));
  const all = await readRevisions(db, installation);
  if (all.length === 0 && !(await readState(db, installation)).state.exists) throw unknownInstallation(installation);
  const summaries: RevisionSummary[] = [];
  let retired = new Set<string>();
  for (const { number, state, mode, resumes, restores, undone, hasBegun, reason, sender, row } of all) {
    const isDescribed = hasBegun && all.length - summaries.length <= REVISIONS_DESCRIBED;
    const report = isDescribed ? await reportOfRun(runtime, row) : undefined;
    summaries.push({
      number,
      state: hasEnded(state) || open.has(row.id) ? state : 'failed',
      mode,
      resumes,
      restores: undone ? undefined : restores,
      reason,
      sender,
      // The report of a run that has rolled itself back is that of the rollback.
      changes: report && !undone ? changesIn(report, retired) : undefined,
      workflowId: row.workflow_id,
      updatedAt: new Date(row.updated_at).toISOString(),
    });
    if (report) retired = new Set(report.retired?.map(({ item }) => item));
  }
  return summaries;
}

function changesIn(report: RunReport, retiredBefore: Set<string>): RevisionSummary['changes'] {
  const { create, update, deleted, retired = [], retires } = report;
  const retire = retires ? retired.map(({ item }) => item).filter((item) => !retiredBefore.has(item)) : [];
  const lists = Object.entries({ create, update, delete: deleted, retire }).filter(([, items]) => items.length > 0);
  if (lists.length === 0) return undefined;
  return Object.fromEntries(
    lists.map(([change, items]) => [change, { count: items.length, items: items.slice(0, ITEMS_NAMED) }]),
  );
}
