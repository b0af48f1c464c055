import pLimit, { type LimitFunction } from 'p-limit';
import {
  type Connection,
  confirmCluster,
  connectTo,
  findKind,
  hasFormerTool,
  isMadeFor,
  isNamespace,
  isRecreated,
  type Metadata,
  managerOf,
  markerOf,
  type ObjectSpec,
  readNamed,
  refOf,
  whyNamespaceCloses,
} from '../../../kube/index.js';
import { groupBy } from '../../../model/core/index.js';
import type { Observation, Subject } from '../../contract/index.js';
import { foundOf, handleIn, hasSecondOwner, stateSince } from '../handle.js';
import { otherDeployers, whyNotOurs } from '../ownership.js';
import { isStub, policyOf } from '../policies.js';
import { mayHaveControlledChange, stateApartFromControlled } from './drift.js';

type Wanted = Subject<ObjectSpec>;

const CONCURRENCY = 16;
/**
 * How long planning waits for a cluster. It can go on without an answer, because every step checks its object again.
 */
const TIMEOUT_MS = 10_000;

/**
 * Finds out which objects exist and which have drifted. Reads metadata only: one list for each kind and namespace, or
 * single GETs where those are cheaper.
 */
export async function observeObjects(subjects: Wanted[]): Promise<Observation[]> {
  const seen = new Map<Wanted, Observation>();
  for (const ofCluster of groupBy(subjects, ({ spec }) => `${spec.cluster} ${spec.context}`).values()) {
    const observed = await observeCluster(ofCluster as Group).catch(unread(ofCluster));
    for (const [subject, observation] of observed) seen.set(subject, observation);
  }
  return subjects.map((subject) => seen.get(subject) ?? { state: 'unknown' });
}

const unread =
  (subjects: Wanted[]) =>
  ({ message }: Error): [Wanted, Observation][] =>
    subjects.map((subject) => [subject, { state: 'unknown', reason: message }]);

type Group = [Wanted, ...Wanted[]];

const placeOf = ({ spec: { object } }: Wanted): string =>
  `${object.apiVersion} ${object.kind} ${object.metadata.namespace}`;

async function observeCluster(subjects: Group): Promise<[Wanted, Observation][]> {
  const [{ spec }] = subjects;
  const groups = [...groupBy(subjects, placeOf).values()] as Group[];
  const connection = await connectTo(spec, AbortSignal.timeout(TIMEOUT_MS));
  const gets = pLimit(CONCURRENCY);
  const observed = await pLimit(CONCURRENCY).map(groups, (group) =>
    observeGroup(connection, group, gets).catch(unread(group)),
  );
  await confirmCluster(connection, spec.cluster);
  return observed.flat();
}

/** `group` has objects of one kind in one namespace. */
async function observeGroup(
  connection: Connection,
  group: Group,
  gets: LimitFunction,
): Promise<[Wanted, Observation][]> {
  const ref = refOf(group[0].spec);
  const resource = await findKind(connection, ref);
  if (!resource) return group.map((subject) => [subject, { state: 'absent' }]);
  const names = group.map(({ spec }) => spec.object.metadata.name);
  const live = await readNamed(connection, resource, { namespace: ref.namespace, names }, { metadataOnly: true }, gets);
  const isClosing = resource.namespaced && live.size > 0 && (await whyNamespaceCloses(connection, ref.namespace));
  const observed = group.map((subject): [Wanted, Observation] => [
    subject,
    observationOf(subject, live.get(subject.spec.object.metadata.name)?.metadata, Boolean(isClosing)),
  ]);
  const inDoubt = isClosing
    ? []
    : observed.filter(([subject, seen]) => !seen.lost && !seen.note && mayHaveControlledChange(subject, seen));
  await gets.map(inDoubt, async ([subject, seen]) => {
    const metadata = live.get(subject.spec.object.metadata.name)?.metadata as Metadata;
    seen.state = await stateApartFromControlled(
      { connection, resource, manager: managerOf(subject.spec) },
      subject,
      metadata,
      seen.state,
    );
  });
  return observed;
}

function observationOf(subject: Wanted, live: Metadata | undefined, inClosingNamespace: boolean): Observation {
  if (!live) return { state: 'absent' };
  const ref = refOf(subject.spec);
  const isRecorded = subject.uid === live.uid;
  const isGoing = inClosingNamespace || live.deletionTimestamp !== undefined;
  // Someone else's terminating object needs no --adopt: the apply waits until it is gone, then creates a new one.
  if (isGoing && !isRecorded) return { state: 'absent' };
  if (subject.uid === undefined) {
    const isMade = isMadeFor(subject.spec, live, subject.store);
    // Only a release shows which Namespace it has made. Any other that exists is borrowed.
    const found = foundOf(ref, live, {
      borrowed: (isNamespace(ref) && !(isMade && subject.spec.release)) || undefined,
    });
    const isForeign = !isMade || otherDeployers(subject.spec, live).length > 0;
    return { ...found, state: 'present', ...(isForeign && { isForeign }) };
  }
  const handle = handleIn(subject.handle);
  const isOnlyUsed =
    handle.borrowed || isNamespace(ref) || isStub(subject.spec) || policyOf(subject.spec) === 'fallback';
  const lost = isGoing || (isOnlyUsed && !isRecorded) || isRecreated(ref, live) ? undefined : whyNotOurs(subject, live);
  if (lost) return { uid: live.uid, state: 'drifted', lost };
  if (isRecorded && !isGoing) {
    const marker = !markerOf(subject.spec.object.metadata, 'hands-off') && markerOf(live, 'hands-off');
    if (marker) return { uid: live.uid, state: 'present', note: `it is not updated while it is marked ${marker}` };
    if (markerOf(subject.spec.object.metadata, 'no-repair')) return { uid: live.uid, state: 'current' };
  }
  // Release 0.1 adopted objects without taking over the fields of their former deploy tool.
  const isHalfAdopted =
    handle.owned &&
    !handle.borrowed &&
    (handle.takenOver
      ? hasSecondOwner(subject.spec, live)
      : hasFormerTool({ ...subject.spec.object, metadata: live }, managerOf(subject.spec)));
  return { uid: live.uid, state: isGoing || !isRecorded || isHalfAdopted ? 'drifted' : stateSince(handle, live) };
}
