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

/** What is remembered of the live object, so that later runs need not read it. */
export type Handle = {
  /** Left out where the object had a reason to be kept, so that its deletion looks at it first. */
  resourceVersion?: string;
  /** A digest of the fields that Coppice owns. Whoever changes or removes one takes it out of that set. */
  owned?: string;
  /** A Namespace that someone else made. */
  borrowed?: true;
  /** An apply set out to make the object anew, so the recorded uid may be its predecessor's. */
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

/** The live object is the recorded one or, where no uid could be recorded in time, shows that Coppice made it. */
export function isOurs({ uid, handle }: Subject<ObjectSpec>, live: Metadata): boolean {
  if (uid === live.uid) return true;
  return (uid === undefined || handleIn(handle).replacing === true) && ownFields(live) !== undefined;
}

export function isBorrowed(subject: Subject<ObjectSpec>, live: Metadata): boolean {
  if (!isKind(refOf(subject.spec), NAMESPACE)) return false;
  return subject.uid === live.uid ? handleIn(subject.handle).borrowed === true : !ownFields(live);
}

/** Whether what was applied has changed since the handle was made. Others may have written other fields. */
export function stateSince(handle: Handle, live: Metadata): 'current' | 'drifted' | 'present' {
  const own = appliedFields(live);
  if (handle.owned === undefined) return handle.borrowed && !own ? 'current' : 'present';
  if (!own || handle.owned !== digestOf(own)) return 'drifted';
  if (handle.resourceVersion === undefined || handle.resourceVersion === live.resourceVersion) return 'current';
  // Times are whole seconds, so the digest can miss another installation's apply. Someone else must explain the change.
  const isExplained = live.managedFields?.some((entry) => entry !== own && (entry.time ?? '') >= (own.time ?? ''));
  return isExplained ? 'current' : 'present';
}

const appliedFields = (live: Metadata): ManagedFields | undefined => ownFields(live, GUEST_MANAGER) ?? ownFields(live);

const digestOf = ({ time, fieldsV1 }: ManagedFields): string => hashOf([time, fieldsV1]);
