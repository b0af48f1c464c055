import type { Json } from '../../../model/json.js';
import { hashOf } from '../../../support/hash.js';
import type { Found } from '../provider.js';
import { whyKept } from './keep.js';
import { type Metadata, type ObjectRef, ownFields } from './object.js';

/** What is remembered of the live object, so that later runs need not read it. */
export type Handle = {
  /** Left out where the object had a reason to be kept, so that its deletion looks at it first. */
  resourceVersion?: string;
  /** A digest of the fields that Coppice owns. Whoever changes or removes one takes it out of that set. */
  owned?: string;
};

export const handleIn = (handle: Json | undefined): Handle => (handle ?? {}) as Handle;

export function foundOf(ref: ObjectRef, live: Metadata): Found {
  const handle: Handle = { owned: ownedDigest(live) };
  if (!whyKept(ref, live)) handle.resourceVersion = live.resourceVersion;
  return { uid: live.uid, handle };
}

function ownedDigest(live: Metadata): string | undefined {
  const fields = ownFields(live);
  return fields && hashOf([fields.time, fields.fieldsV1]);
}

/** Nothing that was applied has changed since the handle was made. Others may have written other fields. */
export function isUntouched(handle: Handle, live: Metadata): boolean {
  const own = ownFields(live);
  if (!own || handle.owned !== ownedDigest(live)) return false;
  if (handle.resourceVersion === undefined || handle.resourceVersion === live.resourceVersion) return true;
  // Times are whole seconds, so the digest can miss another installation's apply. Someone else must explain the change.
  return (live.managedFields ?? []).some((entry) => entry !== own && (entry.time ?? '') >= (own.time ?? ''));
}
