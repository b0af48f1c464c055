import { hasFirstDeletions, type Phase } from '../../model/plan/index.js';
import {
  type Background,
  type Committed,
  cutReport,
  type GraphPage,
  hasEnded,
  type InPass,
  type PassRef,
  type RunRef,
  type RunReport,
  type SnapshotAnswer,
  type SnapshotRequest,
} from '../../model/run/index.js';
import { type RunRow, readStepRange, requireLease, requireRun, updateRun, wasApproved } from '../../store/index.js';
import { leavePlanOfOthers } from '../item-types.js';
import { commit } from '../planning/commit.js';
import type { Draft } from '../planning/draft.js';
import { draftFollowUp, draftReplan } from '../planning/replan.js';
import { draftRollback, guarded } from '../planning/rollback.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import { inputOf } from './compare-revisions.js';
import { draftOrFailure } from './drafts.js';
import { endWith } from './end.js';
import { mayReplan } from './finish-applies.js';
import { actOnOrigin, originOf } from './from-revision.js';
import { draftRollbackToRevision } from './rollback-aim.js';

// `snapshot` returns the first page of both graphs and a report, and all three have to fit one Temporal payload.
const PAGE_BYTES = 500_000;
const NODES_A_PAGE = 10_000;

/** `made` is a draft of this pass that the caller has just made. */
export async function snapshot(runtime: Runtime, request: SnapshotRequest, made?: Draft): Promise<SnapshotAnswer> {
  const { run, number } = request;
  for (let fresh = made; ; fresh = undefined) {
    const row = await requireRun(runtime.store.db, run.id);
    if (hasEnded(row.state)) return { ended: cutReport(await reportOfRun(runtime, row)) };
    const origin = number === 1 ? await originOf(runtime, row) : undefined;
    const begin = async (pass: PassRef): Promise<Committed> => {
      if (origin) await actOnOrigin(runtime, { run, pass }, origin);
      return describePass(runtime, run, pass);
    };
    if (row.passes >= number) return begin({ number, plan: row.plan as string });

    const draft = fresh ?? (await draftPass(runtime, request, row));
    if (!('planned' in draft)) return endWith(runtime, run, draft);
    const { guard, planId } = draft.report;
    const approved = (await approvalIn(runtime, request)) ?? origin?.payload.planId;
    // Once a person has been asked, a changed plan asks again, even if it would have passed the guard.
    const changed = approved === undefined ? undefined : 'the plan has changed since it was approved';
    const question = planId === approved ? undefined : (guard ?? changed);
    if (question) return askForApproval(runtime, run, { ...draft.report, guard: question });
    if (approved !== undefined) draft.options = { ...draft.options, isApproved: true };
    const pass = await commit(runtime, run, number, draft);
    if (pass) return begin(pass);
  }
}

async function draftPass(runtime: Runtime, request: SnapshotRequest, row: RunRow): Promise<Draft | RunReport> {
  const { plans } = runtime;
  const { run, kind } = request;
  if (kind !== 'update') await leavePlanOfOthers(runtime, run.installation, () => typesOfPlan(runtime, row));
  if (kind === 'rollback') {
    const update = await plans.get(row.plan as string);
    const draft =
      (await draftRollbackToRevision(runtime, request, row)) ?? (await draftRollback(runtime, request, update));
    return 'planned' in draft ? guarded(runtime.store, draft, update) : draft;
  }
  if (kind === 'follow-up') return draftFollowUp(runtime, request, await plans.get(row.plan as string));
  if (kind === 'replan') return draftReplan(runtime, request, await plans.get(row.plan as string));
  return draftOrFailure(runtime, await inputOf(runtime, row), run.workflowId);
}

/** The types that a later pass may apply, as keys: those of the run's last plan, and of what it has deleted. */
async function typesOfPlan({ store, plans }: Runtime, row: RunRow): Promise<object> {
  const { applies, background } = await plans.get(row.plan as string);
  const { records } = await store.blobs.get<Background>(store.db, background);
  return Object.fromEntries([...records, ...applies.flatMap((step) => step?.item ?? [])].map(({ type }) => [type, 1]));
}

/** Whoever reaches Temporal can act as a workflow's worker. So where signals need a seal, only the log proves an approval. */
async function approvalIn(
  { store, requireSealed }: Runtime,
  { run, approved }: SnapshotRequest,
): Promise<string | undefined> {
  if (approved === undefined || !requireSealed) return approved;
  return (await wasApproved(store.db, run, approved)) ? approved : undefined;
}

async function askForApproval({ store }: Runtime, run: RunRef, draft: RunReport): Promise<{ unapproved: RunReport }> {
  const report: RunReport = { ...draft, state: 'awaiting-approval' };
  await store.writeIn({ installation: run.installation }, async (tx) => {
    const row = await requireLease(tx, run);
    await updateRun(tx, run.id, { state: report.state, report: await store.blobs.put(tx, JSON.stringify(report)) });
    if (row.state === report.state) return;
    await store.append(tx, {
      type: 'run.awaiting-approval',
      installation: run.installation,
      workflowId: run.workflowId,
      reason: report.guard,
      details: { planId: report.planId },
    });
  });
  return { unapproved: cutReport(report) };
}

async function describePass(runtime: Runtime, run: RunRef, pass: PassRef): Promise<Committed> {
  const plan = await runtime.plans.get(pass.plan);
  const firstPage = (phase: Phase): Promise<GraphPage> => readGraph(runtime, { run, pass, phase, from: 0 }, 0);
  return {
    pass,
    report: cutReport(plan.report),
    hasOldEdges: [plan.finalEdges, plan.retiring, plan.takenBack].some((changes) => changes?.length),
    mayReplan: mayReplan(runtime, plan) || undefined,
    deletesFirst: hasFirstDeletions(plan.graphs.delete) || undefined,
    graphs: { apply: await firstPage('apply'), delete: await firstPage('delete') },
  };
}

/** Returns a page of a phase's graph, with the results so far. The first `atLeast` nodes are included whatever their size. */
export async function readGraph(
  { store, plans }: Runtime,
  { run, pass, phase, from }: InPass & { phase: Phase; from: number },
  atLeast = 1,
): Promise<GraphPage> {
  const all = (await plans.get(pass.plan)).graphs[phase];
  const states = await readStepRange(store.db, { run: run.id, pass: pass.number, phase }, from, from + NODES_A_PAGE);
  const results = new Map(states.map((result) => [result.node, result]));
  const page: GraphPage = { nodes: [], results: [], total: all.length };
  let bytes = 0;
  for (const node of all.slice(from, from + NODES_A_PAGE)) {
    const result = results.get(from + page.nodes.length);
    bytes += Buffer.byteLength(JSON.stringify([node, result]));
    if (bytes > PAGE_BYTES && page.nodes.length >= atLeast) break;
    page.nodes.push(node);
    if (result) page.results.push(result);
  }
  return page;
}
