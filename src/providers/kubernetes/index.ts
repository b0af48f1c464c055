import * as z from 'zod';
import type { ObjectSpec } from '../../kube/index.js';
import { closeConnections, secretsOf } from '../../kube/index.js';
import { defineProvider } from '../contract/index.js';
import { applyObject, awaitObjectReady } from './apply.js';
import { deleteObject } from './delete.js';
import { diffObject } from './diff.js';
import { expandItems } from './expand.js';
import { forecastObjects } from './forecast.js';
import { discoverObjects } from './import/index.js';
import { observingJobs, runningJobsOnce } from './jobs.js';
import { type KubernetesSpec, specSchema } from './manifests.js';
import { observeObjects } from './observe.js';
import { followingPolicy, observingPolicies } from './policies.js';
import { preflight } from './preflight.js';
import { namingUnreadyPods } from './unready-pods.js';
import { watchObject } from './watch.js';

export { kubernetesHooks } from './hooks/provider.js';
export { kubernetesAwaited } from './kapp/awaited.js';

const awaitReady = runningJobsOnce(namingUnreadyPods(awaitObjectReady));

export const kubernetes = defineProvider<KubernetesSpec, ObjectSpec>({
  type: 'kubernetes',
  schema: specSchema,
  quick: true,
  expand: expandItems,
  discover: discoverObjects,
  observe: observingPolicies(observingJobs(observeObjects)),
  diff: diffObject,
  watch: watchObject,
  preflight,
  forecast: forecastObjects,
  apply: followingPolicy(runningJobsOnce(applyObject), awaitReady),
  awaitReady: followingPolicy(awaitReady, awaitReady),
  delete: deleteObject,
  corrections: z.strictObject({ context: z.string().min(1) }),
  // Installations that share an object compare only its manifest, since context names differ between kubeconfigs.
  essence: ({ object }) => object,
  secrets: ({ object }) => secretsOf(object),
  close: async () => closeConnections(),
});
