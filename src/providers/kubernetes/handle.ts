import {
  GUEST_MANAGER,
  isKind,
  type ManagedFields,
  type Metadata,
  NAMESPACE,
  type ObjectRef,
  type ObjectSpec,
  ownFields,
  refOf,
  whyKept,
} from '../../kube/index.js';
import type { Json } from '../../model/core/index.js';
import type { Found } from '../../model/input/index.js';
import { hashOf } from '../../support/index.js';
import type { Subject } from '../contract/index.js';

/** What the inventory records about the live object, so that later runs need not read the whole object. */
export type Handle = {
  /** Absent if the object has a keep marker. That makes a deletion read the object first, and see the marker. */
  resourceVersion?: string;
  /**
   * A digest of Coppice's entry in `managedFields`. The entry changes when someone else edits or removes such a field.
   */
  owned?: string;
  /** The object is a Namespace that someone else created. Coppice uses it and never deletes it. */
  borrowed?: true;
  /** An apply began to create the object again, so the recorded uid may be that of the previous object. */
  replacing?: true;
};

export const handleIn = (handle: Json | undefined): Handle => (handle ?? {}) as Handle;

export function foundOf(ref: ObjectRef, live: Metadata, borrowed = false): Found {
  const handle: Handle = {};
  const fields = appliedFields(live);
  if (fields) handle.owned = digestOf(fields);
  if (!whyKept(ref, live)) handle.resourceVersion = live.resourceVersion;
  return borrowed ? { uid: live.uid, handle: { ...handle, borrowed }, borrowed } : { uid: live.uid, handle };
}

/**
 * Whether the live object is the recorded one. If a crash came before its uid was recorded, the field manager `coppice`
 * is the proof.
 */
export function isOurs({ uid, handle }: Subject<ObjectSpec>, live: Metadata): boolean {
  if (uid === live.uid) return true;
  return (uid === undefined || handleIn(handle).replacing === true) && ownFields(live) !== undefined;
}

export function isBorrowed(subject: Subject<ObjectSpec>, live: Metadata): boolean {
  if (!isKind(refOf(subject.spec), NAMESPACE)) return false;
  return subject.uid === live.uid ? handleIn(subject.handle).borrowed === true : !ownFields(live);
}

/**
 * Whether the fields that Coppice applied have changed since `handle` was recorded. Returns `present` if the metadata
 * cannot tell. Changes to other fields do not count.
 */
export function stateSince(handle: Handle, live: Metadata): 'current' | 'drifted' | 'present' {
  const own = appliedFields(live);
  if (handle.owned === undefined) return handle.borrowed && !own ? 'current' : 'present';
  if (!own || handle.owned !== digestOf(own)) return 'drifted';
  if (handle.resourceVersion === undefined || handle.resourceVersion === live.resourceVersion) return 'current';
  // The times in `managedFields` are whole seconds, so the digest can miss another installation's apply in the same
  // second. The new resourceVersion is harmless only if another field manager wrote at least as late as Coppice.
  const isExplained = live.managedFields?.some((entry) => entry !== own && (entry.time ?? '') >= (own.time ?? ''));
  return isExplained ? 'current' : 'present';
}

const appliedFields = (live: Metadata): ManagedFields | undefined => ownFields(live, GUEST_MANAGER) ?? ownFields(live);

const digestOf = ({ time, fieldsV1 }: ManagedFields): string => hashOf([time, fieldsV1]);
