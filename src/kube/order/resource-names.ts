import { pluralOf } from '../objects/built-in.js';
import type { InputObject } from '../objects/declared.js';
import { definedBy } from '../objects/definition.js';
import { isCrd } from '../objects/kinds.js';
import { type GroupKind, kindName } from '../objects/object.js';

/** The plural under which RBAC rules and webhook rules name an object's kind. */
export type ResourceOf = (ref: GroupKind) => string;

/**
 * Returns a lookup of plurals. It uses the kind's CRD if that is among `objects`, and Kubernetes' usual rules
 * otherwise.
 */
export function resourceNames(objects: InputObject[]): ResourceOf {
  const plurals = new Map(
    objects
      .filter(({ ref }) => isCrd(ref))
      .map(({ object }) => definedBy(object))
      .map((defined) => [kindName(defined), defined.plural]),
  );
  return (ref) => plurals.get(kindName(ref)) || pluralOf(ref.kind);
}
