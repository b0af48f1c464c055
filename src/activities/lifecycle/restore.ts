import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { valueAt } from '../../model/core/index.js';
import { emptyReport, hasEnded, RECONCILE_WORKFLOW, type RunRef, SEARCH_ATTRIBUTES } from '../../model/run/index.js';
import {
  markRestored,
  newestRun,
  openRuns,
  readRun,
  restoredAt,
  runOfWorkflow,
  type Store,
} from '../../store/index.js';
import { firstValueIn } from '../../support/index.js';
import { hasSearchAttributes, isRefusal } from './chains.js';
import { endRun } from './end.js';

const CHECK_EVERY_MS = 5000;
const WORKFLOWS_CHECKED = 30;
// The result of the admission is among a history's first events.
const FIRST_EVENTS = 50;

/**
 * Marks the store as restored from a backup, and ends its open runs, whose plans rest on claims that may be out of
 * date. Returns the installations that have to catch up.
 */
export function declareRestored(store: Store, reason: string, unlessSince?: number): Promise<string[]> {
  return store.write(async (tx) => {
    if (unlessSince !== undefined && (await restoredAt(tx)) !== unlessSince) return [];
    for (const row of await openRuns(tx)) {
      const bare = emptyReport(row.installation, row.workflow_id, 'apply');
      await endRun(store, tx, row, {
        ...bare,
        state: 'failed',
        reason: 'the store was restored from a backup; apply again',
      });
    }
    const installations = await markRestored(tx);
    for (const installation of installations) await store.append(tx, { type: 'store.restored', installation, reason });
    return installations;
  });
}

/** Notices a store that was restored without `coppice store restored`: Temporal then knows of runs that the store lacks. */
export class RestoreDetector {
  /** By Temporal's run id, the workflows that are no evidence: plans, refused input, and runs on other stores. */
  readonly #irrelevant = new LRUCache<string, true>({ max: 1000 });
  #last: { at: number; check: Promise<void> } | undefined;

  constructor(readonly store: Store) {}

  /** Call it before planning. Runs that start at about the same time share one check. */
  check(client: Client, taskQueue: string): Promise<void> {
    // With the store in a cluster, Temporal starts empty with each stack, and so knows nothing that the store does not.
    if (this.store.kind === 'cluster') return Promise.resolve();
    if (this.#last && Date.now() - this.#last.at < CHECK_EVERY_MS) return this.#last.check;
    const check = this.#check(client, taskQueue).catch((error: Error) => {
      if (isRefusal(error)) return;
      this.#last = undefined;
      throw error;
    });
    this.#last = { at: Date.now(), check };
    return check;
  }

  async #check(client: Client, taskQueue: string): Promise<void> {
    const since = await restoredAt(this.store.db);
    const query = [
      `WorkflowType = '${RECONCILE_WORKFLOW}'`,
      `StartTime > '${new Date(since).toISOString()}'`,
      // Only admitted runs have this attribute, so any number of plans cannot hide them.
      ...((await hasSearchAttributes(client)) ? [`${SEARCH_ATTRIBUTES.installation} IS NOT NULL`] : []),
    ].join(' AND ');
    let left = WORKFLOWS_CHECKED;
    for await (const workflow of client.workflow.list({ query, pageSize: WORKFLOWS_CHECKED })) {
      if (workflow.taskQueue === taskQueue && (await this.#isAhead(client, workflow))) {
        await declareRestored(
          this.store,
          `Temporal knows more of the run ${workflow.workflowId} than the store`,
          since,
        );
        return;
      }
      if (--left === 0) return;
    }
  }

  async #isAhead(client: Client, workflow: WorkflowExecutionInfo): Promise<boolean> {
    const { db, id } = this.store;
    const hasCompleted = workflow.status.name === 'COMPLETED';
    if (this.#irrelevant.has(workflow.runId)) return false;
    const known = await runOfWorkflow(db, workflow.workflowId);
    if (known && (hasEnded(known.state) || !hasCompleted)) return false;

    const run = await admittedAs(client, workflow);
    if (run?.store !== id) {
      if (run || workflow.closeTime) this.#irrelevant.set(workflow.runId, true);
      return false;
    }
    // A workflow completes only after its end is recorded. Retention removes old runs, but never an installation's newest.
    const row = await readRun(db, run.id);
    return row
      ? hasCompleted && !hasEnded(row.state)
      : run.ticket > ((await newestRun(db, run.installation))?.ticket ?? 0);
  }
}

/** Returns undefined if the workflow has not been admitted as a run. */
async function admittedAs(client: Client, { workflowId, runId }: WorkflowExecutionInfo): Promise<RunRef | undefined> {
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: client.options.namespace,
    execution: { workflowId, runId },
    maximumPageSize: FIRST_EVENTS,
  });
  const events = history?.events ?? [];
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const isContinued = Boolean(started?.continuedExecutionRunId);
  const admission = events.find((event) => event.activityTaskCompletedEventAttributes);
  const value = await firstValueIn(
    client,
    isContinued ? started?.input : admission?.activityTaskCompletedEventAttributes?.result,
  );
  return valueAt(value, isContinued ? ['carried', 'run'] : ['run']) as RunRef | undefined;
}
