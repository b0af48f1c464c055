import type { Problem } from '../../model/core/index.js';
import { type Scope, scopeProblems } from '../../model/input/index.js';
import type { InputObject } from './declared.js';
import { isNamespace } from './kinds.js';
import { objectName } from './object.js';

/** Checks that each object is one of the scope's Namespaces, or is in one. */
export function objectsOutOfScope(scope: Scope | undefined, objects: InputObject[]): Problem[] {
  if (!scope?.namespaces) return [];
  return objects.flatMap(({ ref, object, item, at }) => {
    // A key with a placeholder could become `kind` or `namespace` when the step fills it in.
    const isSettled = ![...Object.keys(object), ...Object.keys(object.metadata)].some((key) => key.includes('${{'));
    const namespace = isNamespace(ref) ? ref.name : ref.namespace;
    return scopeProblems(scope, 'namespaces', isSettled ? namespace : '', { subject: objectName(ref, item), at });
  });
}
