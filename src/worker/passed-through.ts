import { bundleWorkflowCode, type WorkerOptions as TemporalOptions } from '@temporalio/worker';
import { packageFile } from '../support/index.js';
import type { WorkerOptions } from './options.js';

type Passed = Pick<TemporalOptions, 'dataConverter' | 'interceptors' | 'sinks' | 'workflowBundle'>;

/** Temporal's own options. Workflow interceptors have to be in the bundle, so with those it is made anew. */
export async function passedThrough({
  dataConverter,
  sinks,
  interceptors: given = {},
}: WorkerOptions): Promise<Passed> {
  const { workflowModules = [], ...interceptors } = given;
  const workflowBundle =
    workflowModules.length === 0
      ? { codePath: packageFile('dist/workflow-bundle.js') }
      : await bundleWorkflowCode(bundleOptions(workflowModules));
  return { dataConverter, sinks, interceptors, workflowBundle };
}

export const bundleOptions = (interceptorModules: string[]): Parameters<typeof bundleWorkflowCode>[0] => ({
  workflowsPath: packageFile('dist/workflows/index.js'),
  payloadConverterPath: packageFile('dist/workflows/payload-converter.js'),
  workflowInterceptorModules: [packageFile('dist/workflows/early-events.js'), ...interceptorModules],
});
