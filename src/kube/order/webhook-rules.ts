import type { JsonObject } from '../../model/core/index.js';
import type { GroupKind } from '../objects/object.js';
import { objectsAt, textsAt } from '../objects/paths.js';
import type { ResourceOf } from './resource-names.js';

export type Verb = 'CREATE' | 'UPDATE' | 'DELETE';

/** Whether the webhook rejects every request that it intercepts while its backend is down. */
export const failsClosed = (webhook: JsonObject): boolean => webhook.failurePolicy !== 'Ignore';

/** What a webhook intercepts on any of these operations, as `resource.group`; either part may be `*`. */
export function interceptedBy(webhook: JsonObject, operations: Verb[]): Set<string> {
  const patterns = objectsAt(webhook, 'rules')
    .filter((rule) => textsAt(rule, 'operations').some((one) => one === '*' || operations.includes(one as Verb)))
    .flatMap((rule) =>
      textsAt(rule, 'apiGroups').flatMap((group) =>
        textsAt(rule, 'resources').map((resource) => `${resource === '*/*' ? '*' : resource}.${group}`),
      ),
    );
  return new Set(patterns);
}

/** Returns the `resource.group` patterns that match this kind, for comparison with `interceptedBy`. */
export const patternsFor = (ref: GroupKind, resourceOf: ResourceOf): string[] =>
  [resourceOf(ref), '*'].flatMap((resource) => [`${resource}.${ref.group}`, `${resource}.*`]);
