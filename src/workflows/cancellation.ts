import { ApplicationFailure, CancelledFailure, patched, workflowInfo } from '@temporalio/workflow';
import type { RunReport } from '../model/run/index.js';
import { payloadConverter } from './payload-converter.js';

const MESSAGE = 'The run was cancelled.';

/**
 * The error with which a cancelled run ends. The SDK drops the details of a cancellation, so a child fails with one as
 * its failure instead. Its parent sees a cancellation either way, and this one has the report.
 */
export function cancellationOf(report: RunReport): Error {
  if (!workflowInfo().parent || !patched('cancelled-with-report')) return new CancelledFailure(MESSAGE, [report]);
  const error = ApplicationFailure.nonRetryable(MESSAGE);
  error.failure = {
    message: MESSAGE,
    canceledFailureInfo: { details: { payloads: [payloadConverter.toPayload(report)] } },
  };
  return error;
}
