// Deletion groups list which objects may be deleted, and in which order. An object is in the first group that matches it.
import * as z from 'zod';
import { importsUsedIn } from './template.js';

const text = z.string().refine((each) => importsUsedIn(each).length === 0, 'a deletion group can contain no import');

const selectorSchema = z.strictObject({
  scope: z.enum(['namespaced', 'cluster', 'crds']).optional().describe('cluster does not include CRDs.'),
  apiVersion: text.optional(),
  kind: text.optional(),
  names: z.array(text).min(1).optional(),
  namespaces: z.array(text).min(1).optional(),
});

export const deletionGroupsSchema = z.array(z.array(selectorSchema)).min(1);

/** Each group is a list of selectors. A selector matches an object that fits all of its fields. */
export type DeletionGroups = z.infer<typeof deletionGroupsSchema>;

/** `namespace` is empty for a cluster-scoped object. */
type Identity = Record<'apiVersion' | 'kind' | 'namespace' | 'name', string>;

export const NO_GROUP = -1;

/** Returns the index of the object's group, or `NO_GROUP`. Without `groups`, all objects are in one. */
export function deletionGroupOf(groups: DeletionGroups | undefined, object: Identity): number {
  if (!groups) return 0;
  const own = object.kind === 'CustomResourceDefinition' ? 'crds' : object.namespace ? 'namespaced' : 'cluster';
  return groups.findIndex((selectors) =>
    selectors.some(
      ({ scope = own, apiVersion = object.apiVersion, kind = object.kind, names, namespaces }) =>
        scope === own &&
        apiVersion === object.apiVersion &&
        kind === object.kind &&
        (names?.includes(object.name) ?? true) &&
        (namespaces?.includes(object.namespace) ?? true),
    ),
  );
}
