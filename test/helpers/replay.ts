import { Worker } from '@temporalio/worker';
import { packageFile } from '../../src/support/package-file.js';
import './temporal-runtime.js';

/** Replays each named history on the built bundle, and answers with its error, if any. */
export async function replay(named) {
  const histories = Object.entries(named).map(([workflowId, history]) => ({ workflowId, history }));
  const options = { workflowBundle: { codePath: packageFile('dist/workflow-bundle.js') } };
  const errors = {};
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) errors[workflowId] = error;
  return errors;
}
