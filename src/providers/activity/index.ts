import { PermanentError } from '../../model/core/index.js';
import { defineProvider } from '../contract/index.js';
import { callActivity } from './call.js';
import { activitySchema, appliedSchema, type CallSpec, deletedSchema } from './spec.js';

/** Items that a service in any language applies and deletes, with two activities on its own task queue. */
export const activityProvider = defineProvider<CallSpec>({
  type: 'activity',
  schema: activitySchema,
  async apply(step) {
    const { success, data } = appliedSchema.safeParse(await callActivity(step, step.spec.apply));
    if (success) return { pending: data?.pending ?? undefined, output: data?.output };
    throw new PermanentError(
      `the activity ${step.spec.apply} must return nothing, {"output": ...} or {"pending": "..."}`,
    );
  },
  async delete(step) {
    const { success, data } = deletedSchema.safeParse(await callActivity(step, step.spec.delete));
    if (success) return data ?? 'gone';
    throw new PermanentError(
      `the activity ${step.spec.delete} must return nothing once the thing is gone, ` +
        'or one of {"pending": "..."}, {"held": "..."} and {"abandoned": "..."}',
    );
  },
  footprint: (spec) => ({ taskQueue: spec.taskQueue, delete: spec.delete, params: spec.params }),
  essence: ({ heartbeatTimeout, ...rest }) => rest,
});
