import * as z from 'zod';
import { defineProvider } from '../provider.js';
import { closeConnections } from './api/connect.js';
import { applyObject, awaitObjectReady } from './apply.js';
import { deleteObject } from './delete.js';
import { diffObject } from './diff.js';
import { expandItems } from './expand.js';
import { discoverObjects } from './import/index.js';
import { type KubernetesSpec, specSchema } from './manifests.js';
import type { ObjectSpec } from './object.js';
import { observeObjects } from './observe.js';
import { secretsOf } from './secrets.js';

export const kubernetes = defineProvider<KubernetesSpec, ObjectSpec>({
  type: 'kubernetes',
  schema: specSchema,
  quick: true,
  expand: expandItems,
  discover: discoverObjects,
  observe: observeObjects,
  diff: diffObject,
  apply: applyObject,
  awaitReady: awaitObjectReady,
  delete: deleteObject,
  corrections: z.strictObject({ context: z.string().min(1) }),
  // Context names differ from one kubeconfig to the next.
  essence: ({ object }) => object,
  secrets: ({ object }) => secretsOf(object),
  close: async () => closeConnections(),
});
