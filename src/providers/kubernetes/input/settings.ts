import { autoscaledKeys, healthOf, type InputObject, ignoredFields } from '../../../kube/index.js';
import type { FlatItem } from '../../../model/input/index.js';
import type { ManifestsSpec } from './manifests.js';

/** Adds to each object what its item, and the autoscalers in the input, say about how it is applied. */
export function withSettings(objects: InputObject[], items: FlatItem<ManifestsSpec>[]): InputObject[] {
  const specs = new Map<string | undefined, ManifestsSpec>(items.map(({ path, spec }) => [path, spec]));
  const autoscaled = autoscaledKeys(objects);
  return objects.map((declared) => {
    const { ignoreFields, replace, health: rules } = specs.get(declared.item) ?? {};
    const ignore = ignoredFields(declared.ref, ignoreFields, autoscaled);
    const health = healthOf(rules, declared.ref);
    if (ignore.length === 0 && !replace && !health) return declared;
    return {
      ...declared,
      settings: { ...(ignore.length > 0 && { ignore }), ...(replace && { replace }), ...(health && { health }) },
    };
  });
}
