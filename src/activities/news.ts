import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { type ActivityNews, NEWS_SIGNAL } from '../model/run/index.js';

const PATIENCE_MS = 3000;

/**
 * Signals the current activity's workflow, and returns whether the signal arrived. It goes through Temporal, not the
 * store, so that it works while the store is down.
 */
export function tellWorkflow(news: ActivityNews, { client, info } = Context.current()): Promise<boolean> {
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  const sent = client.workflow
    .getHandle(workflowId, runId)
    .signal(NEWS_SIGNAL, news)
    .then(
      () => true,
      () => false,
    );
  return Promise.race([sent, sleep(PATIENCE_MS, false, { ref: false })]);
}
