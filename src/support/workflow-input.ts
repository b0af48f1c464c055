import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import type { Json } from '../model/core/index.js';

/** Reads from Temporal what a workflow was started with. It needs no worker. Returns undefined if that is not JSON. */
export async function workflowInput(client: Client, workflowId: string, runId?: string): Promise<Json | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  return firstValueIn(client, history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input);
}

/** Decodes the first payload of a history event as the client would. Returns undefined if it cannot be read. */
export async function firstValueIn(
  client: Client,
  given: { payloads?: Payload[] | null } | null | undefined,
): Promise<Json | undefined> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let payloads = given?.payloads?.slice(0, 1) ?? [];
  try {
    for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
    return payloads[0] && payloadConverter.fromPayload<Json>(payloads[0]);
  } catch {
    return undefined;
  }
}
