import { stateNamespace } from '../../support/index.js';
import { isNamespace } from '../objects/kinds.js';
import type { Metadata, ObjectRef } from '../objects/object.js';

/** The label of the Secrets and the Lease in which Coppice keeps its store. */
export const STATE_LABEL = 'coppice.dev/state';
/** The name of the store's head Secret and of its Lease, and the prefix of its other Secrets. */
export const STATE_NAME = 'coppice-state';

/** Whether the object is part of a store, or is the Namespace of the store that this worker uses. */
export function holdsState(ref: Omit<ObjectRef, 'cluster'>, live?: Metadata): boolean {
  if (live?.labels?.[STATE_LABEL] !== undefined) return true;
  if (isNamespace(ref)) return ref.name === stateNamespace();
  return ref.namespace === stateNamespace() && ['Secret', 'Lease'].includes(ref.kind) && ref.name === STATE_NAME;
}
