import type { Client } from '@temporalio/client';
import type { Json } from '../model/core/index.js';

/** Reads from Temporal what a workflow was started with. It needs no worker. Returns undefined if that is not JSON. */
export async function workflowInput(client: Client, workflowId: string, runId?: string): Promise<Json | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  const data = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0]?.data;
  try {
    return JSON.parse(Buffer.from(data ?? []).toString());
  } catch {
    return undefined;
  }
}
