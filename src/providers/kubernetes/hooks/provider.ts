import * as z from 'zod';
import { secretsOf } from '../../../kube/index.js';
import { defineProvider } from '../../contract/index.js';
import { applyHookSet } from './apply.js';
import { deleteHookSet } from './delete.js';
import { openHookSets } from './members.js';
import { preflightHookSets } from './preflight.js';
import { HOOKS_TYPE, type HookSetSpec, isDeleteMoment } from './spec.js';

/** Acts on the hook sets that the `kubernetes` provider finds among an item's manifests. */
export const kubernetesHooks = defineProvider<never, HookSetSpec>({
  type: HOOKS_TYPE,
  internal: true,
  schema: z.never(),
  expand: async () => ({ things: [] }),
  open: openHookSets,
  preflight: preflightHookSets,
  apply: applyHookSet,
  delete: deleteHookSet,
  corrections: z.strictObject({ context: z.string().min(1) }),
  secrets: ({ hooks }) => hooks.flatMap(secretsOf),
  // Deleting a set of delete hooks creates their objects. Apply hooks are only removed.
  neededToDelete: ({ moment, hooks }) => (isDeleteMoment(moment) ? hooks : null),
});
