import { WorkflowNotFoundError } from '@temporalio/client';
import { InvalidInputError, NoRunError, REQUEST_CONFLICT, valueAt } from '../model/core/index.js';
import { RECONCILE_WORKFLOW } from '../model/run/index.js';
import { workflowInput } from '../support/index.js';
import type { CallOptions } from './api.js';
import type { Channel } from './channel.js';

/** Returns the installation that a run is for. Throws `NoRunError` if Temporal has no such run. */
export function installationOfRun(channel: Channel, workflowId: string, options: CallOptions): Promise<string> {
  return channel.call(options, async () => {
    const described = await channel.temporal.workflow
      .getHandle(workflowId)
      .describe()
      .catch((error: unknown) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    if (described?.type !== RECONCILE_WORKFLOW) throw new NoRunError(`Temporal has no run ${workflowId}.`);
    const input = await workflowInput(channel.temporal, workflowId, described.runId);
    return String(valueAt(input, ['installation', 'name']) ?? valueAt(input, ['carried', 'run', 'installation']) ?? '');
  });
}

/** Throws if the run that has this workflow id was started with another request. Release 0.1 sent no hash to compare. */
export async function requireSameRequest({ temporal }: Channel, workflowId: string, hash?: string): Promise<void> {
  const { raw } = await temporal.workflow.getHandle(workflowId).describe();
  const input = await workflowInput(temporal, workflowId, raw.workflowExecutionInfo?.firstRunId ?? undefined);
  const earlier = valueAt(input, ['options', 'requestHash']);
  if (earlier !== undefined && earlier !== hash) throw new InvalidInputError([REQUEST_CONFLICT]);
}
