import {
  type Baseline,
  creatorOf,
  deployersOf,
  GUEST_MANAGER,
  HELM_MANAGER,
  hasFormerTool,
  type Intent,
  isMadeFor,
  isNamespace,
  type ManagedFields,
  type Metadata,
  markerOf,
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
export type Handle = ObjectPast & {
  /** Absent if the object has a keep or confirm marker. That makes a deletion read the object first, and see the marker. */
  resourceVersion?: string;
  /**
   * A digest of Coppice's entry in `managedFields`. The entry changes when someone else edits or removes such a field.
   */
  owned?: string;
  /** An apply began to create the object again, so the recorded uid may be that of the previous object. */
  replacing?: true;
  /** For a member: a digest of the manifest that was last applied, which its recorded spec does not have. */
  rendered?: string;
  /** The generation that the last apply left, and the status that it found, for as long as the object may not be ready. */
  generation?: number;
  before?: Baseline;
  /** The deployers that the object named when it was last applied or adopted. Any other has taken it over since. */
  deployers?: string[];
  /** The store that the object names as its creator. An update that does not read the object has to repeat it. */
  creator?: string;
  /** Every attempt to create the object was refused, so one of that name is someone else's. */
  refused?: true;
};

/** What Coppice knows about an object that the object itself does not show. */
export type ObjectPast = {
  /** The object is a Namespace that someone else created. Coppice uses it and never deletes it. */
  borrowed?: true;
  /** Coppice created the object, or has taken over the fields of the tool that deployed it before. */
  takenOver?: true;
  /** The last apply left the replicas to an autoscaler that the input does not declare. */
  autoscaled?: true;
  /** The id of the last run that replaced the object to change an immutable field. */
  replacedIn?: string;
};

export const handleIn = (handle: Json | undefined): Handle => (handle ?? {}) as Handle;

export function foundOf(ref: ObjectRef, live: Metadata, history: ObjectPast = {}): Found {
  const handle: Handle = Object.fromEntries(Object.entries(history).filter(([, value]) => value));
  const fields = appliedFields(live);
  if (fields) handle.owned = digestOf(fields);
  if (!whyKept(ref, live) && !markerOf(live, 'confirm')) handle.resourceVersion = live.resourceVersion;
  if (creatorOf(live)) handle.creator = creatorOf(live);
  const deployers = deployersOf(live);
  if (deployers.length > 0 || !(history.takenOver || history.borrowed)) handle.deployers = deployers;
  return { uid: live.uid, handle, ...(history.borrowed && { borrowed: true }) };
}

/**
 * Whether the live object is the recorded one. If a crash came before its uid was recorded, the object itself has
 * to show it.
 */
export function isOurs(
  { spec, uid, handle, store }: Pick<Subject<ObjectSpec>, 'spec' | 'uid' | 'handle' | 'store'>,
  live: Metadata,
): boolean {
  if (uid === live.uid) return true;
  const { replacing, refused } = handleIn(handle);
  // As under Helm, an object that names a release is that release's, whoever has created it.
  const mayBeOwn = !refused || spec.release !== undefined;
  return (uid === undefined || replacing === true) && mayBeOwn && isMadeFor(spec, live, store);
}

/** Whether the fields of earlier deploy tools have been taken over, by the field manager that applies the object now. */
export function isTakenOver({ spec, handle }: Subject<ObjectSpec>): boolean {
  const { takenOver, rendered } = handleIn(handle);
  return takenOver === true && (rendered === undefined) === (spec.release === undefined);
}

/** Helm 3, run by hand, writes a member's fields under an entry of its own, which Coppice's applies would never remove. */
export const hasSecondOwner = (spec: ObjectSpec, metadata: Metadata): boolean =>
  spec.release !== undefined && hasFormerTool({ ...spec.object, metadata }, HELM_MANAGER);

export const intentOf = (subject: Subject<ObjectSpec>): Intent => ({
  spec: subject.spec,
  needsTakeOver: ({ metadata }) =>
    subject.uid !== metadata.uid || !isTakenOver(subject) || hasSecondOwner(subject.spec, metadata),
  isBorrowed: ({ metadata }) => isBorrowed(subject, metadata),
});

export function isBorrowed(subject: Subject<ObjectSpec>, live: Metadata): boolean {
  if (!isNamespace(refOf(subject.spec))) return false;
  return subject.uid === live.uid
    ? handleIn(subject.handle).borrowed === true
    : !isMadeFor(subject.spec, live, subject.store);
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

const appliedFields = (live: Metadata): ManagedFields | undefined =>
  ownFields(live, GUEST_MANAGER) ?? ownFields(live) ?? ownFields(live, HELM_MANAGER);

const digestOf = ({ time, fieldsV1 }: ManagedFields): string => hashOf([time, fieldsV1]);
