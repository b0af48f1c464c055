import { type IgnoreFields, ignoredFields } from '../fields/controlled.js';
import { type HealthRule, healthOf } from '../ready/health.js';
import type { ApplySettings, ObjectRef } from './object.js';

/** What an item, and the autoscalers in the input, say about how one of its objects is applied. */
export function settingsFor(
  ref: ObjectRef,
  { ignoreFields, replace, health: rules }: { ignoreFields?: IgnoreFields; replace?: boolean; health?: HealthRule[] },
  autoscaled: ReadonlySet<string>,
): ApplySettings | undefined {
  const ignore = ignoredFields(ref, ignoreFields, autoscaled);
  const health = healthOf(rules, ref);
  if (ignore.length === 0 && !replace && !health) return undefined;
  return { ...(ignore.length > 0 && { ignore }), ...(replace && { replace }), ...(health && { health }) };
}
