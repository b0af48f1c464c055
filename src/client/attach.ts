import { InvalidInputError, NoRunError, REQUEST_CONFLICT, valueAt } from '../model/core/index.js';
import { RECONCILE_WORKFLOW } from '../model/run/index.js';
import type { CallOptions } from './api.js';
import type { Channel } from './channel.js';

/** Returns the installation that a run is for. Throws `NoRunError` if Temporal has no such run. */
export async function installationOfRun(
  { temporal }: Channel,
  workflowId: string,
  { signal }: CallOptions,
): Promise<string> {
  const { type, runId } = await temporal.describe({ workflowId }, signal);
  if (type !== RECONCILE_WORKFLOW) throw new NoRunError(`Temporal has no run ${workflowId}.`);
  const input = await temporal.input({ workflowId, runId }, signal);
  return String(valueAt(input, ['installation', 'name']) ?? valueAt(input, ['carried', 'run', 'installation']) ?? '');
}

/** Throws if the run that has this workflow id was started with another request. A start without a hash matches any. */
export async function requireSameRequest(
  { temporal }: Channel,
  workflowId: string,
  hash: string | undefined,
  { signal }: CallOptions,
): Promise<void> {
  const { firstRunId } = await temporal.describe({ workflowId }, signal);
  const input = await temporal.input({ workflowId, runId: firstRunId }, signal);
  const earlier = valueAt(input, ['options', 'requestHash']);
  if (earlier !== undefined && earlier !== hash) throw new InvalidInputError([REQUEST_CONFLICT]);
}
