import { declarationOf } from '../../model/core/index.js';
import { type Finding, type Goal, graceOf, notExpiring } from '../../model/plan/index.js';
import { emptyReport, type RunReport, SKIPPED } from '../../model/run/index.js';
import { readRevisions, readSnapshot } from '../../store/index.js';
import { hashOf } from '../../support/index.js';
import { unknownInstallationProblem } from '../requests/refused.js';
import type { Runtime } from '../runtime.js';
import { contextFor } from './context.js';
import { type Draft, readOldOrders } from './draft.js';
import { withAbandoned } from './goal.js';
import type { Input } from './input.js';
import { planPass } from './pass.js';

/** Plans the deletion of the retired things that are due. It reads no declaration, and leaves all else as it is. */
export async function draftExpiry(runtime: Runtime, input: Input, workflowId: string): Promise<Draft> {
  const { store } = runtime;
  const { name } = input.installation;
  const { mode, expire, expectPlan, attempts, timeout, noWait, maxDeletions } = input.options;
  const stored = await readSnapshot(store.db, name);
  const abandoned = new Map((input.origin?.skips ?? []).map((key) => [key, SKIPPED.reason]));
  const snapshot = { ...stored, records: withAbandoned(stored.records, { items: [], moves: new Map() }, abandoned) };
  // The expiry after a destroy finishes it.
  const destroy = (await readRevisions(store.db, name)).at(-1)?.mode === 'destroy';
  const options = { attempts, timeout, noWait, maxDeletions, expectPlan, expire, destroy, adopt: false };
  const items = notExpiring(snapshot.records).map(declarationOf);
  const findings = new Map(items.map(({ key }): [string, Finding] => [key, 'leave']));
  const grace = graceOf(options, runtime.graceMs, Date.now());
  const aim: Goal = {
    items,
    findings,
    abandoned,
    retiring: { grace },
    moves: new Map(),
    arrivals: new Map(),
    hints: [],
  };
  const pass = await planPass(runtime, { goal: aim, snapshot, context: contextFor(store, name, snapshot.records) });
  const { goal, planned } = pass;
  // Other orphans only count as declared here, so they keep their marks and their old order.
  planned.records = planned.records.filter(({ key }) => !findings.has(key));
  planned.oldOrders = await readOldOrders(store, snapshot.state);

  const base = { ...emptyReport(name, workflowId, mode), store: store.description, expiry: true as const };
  const report: RunReport = {
    ...(await pass.describe(base)),
    unchanged: 0,
    returned: [],
    guard: pass.guard({ options }),
  };
  report.planId = hashOf([store.id, name, expire, planned.deletions.keys, planned.deletions.waves]).slice(0, 16);
  if (!snapshot.state.exists) report.problems.push(unknownInstallationProblem(name));
  else if (expectPlan && expectPlan !== report.planId)
    report.problems.push({ code: 'plan-changed', message: `the plan is now ${report.planId}; look at it again` });
  return { kind: 'update', options, snapshot, goal, planned, report, guard: pass.guard, state: snapshot.state };
}
