import { type Problem, REQUEST_CONFLICT } from '../../model/core/index.js';
import { hasEnded, type RunReport } from '../../model/run/index.js';
import { revisionFactsOf, runOfWorkflow } from '../../store/index.js';
import type { Input } from '../planning/input.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';

/** Answers a request id whose run has ended and which this Temporal does not know. Returns undefined for a new request. */
export async function repeatedRequest(
  runtime: Runtime,
  { options }: Input,
  workflowId: string,
): Promise<RunReport | Problem[] | undefined> {
  const earlier = options.requestHash && (await runOfWorkflow(runtime.store.db, workflowId));
  const request = earlier && revisionFactsOf(earlier).request;
  if (!earlier || !request) return undefined;
  if (request !== options.requestHash) return [REQUEST_CONFLICT];
  return hasEnded(earlier.state) ? reportOfRun(runtime, earlier) : undefined;
}
