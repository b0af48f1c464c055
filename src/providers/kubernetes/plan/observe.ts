import pLimit, { type LimitFunction } from 'p-limit';
import {
  type Connection,
  confirmCluster,
  connectTo,
  findKind,
  hasFormerTool,
  ignoring,
  isMadeBy,
  isNamespace,
  type Metadata,
  type ObjectSpec,
  type Resource,
  refOf,
  releaseNamedBy,
  whyNamespaceCloses,
} from '../../../kube/index.js';
import type { Observation, Subject } from '../../contract/index.js';
import { foundOf, handleIn, stateSince } from '../handle.js';
import { mayHaveControlledChange, stateApartFromControlled } from './drift.js';

type Wanted = Subject<ObjectSpec>;

/** One GET costs about as much as this many entries in a metadata-only list. */
const ENTRIES_PER_REQUEST = 50;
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
  const clusters = new Map<string, Map<string, Wanted[]>>();
  for (const subject of subjects) {
    const { cluster, context, object } = subject.spec;
    const groups = clusters.get(`${cluster} ${context}`) ?? new Map<string, Wanted[]>();
    const place = `${object.apiVersion} ${object.kind} ${object.metadata.namespace}`;
    const group = groups.get(place) ?? [];
    group.push(subject);
    clusters.set(`${cluster} ${context}`, groups.set(place, group));
  }
  const seen = new Map<Wanted, Observation>();
  for (const groups of clusters.values()) {
    const observed = await observeCluster([...groups.values()] as Group[]).catch(() => []);
    for (const [subject, observation] of observed) seen.set(subject, observation);
  }
  return subjects.map((subject) => seen.get(subject) ?? { state: 'unknown' });
}

/** Objects of one kind in one namespace. */
type Group = [Wanted, ...Wanted[]];

async function observeCluster(groups: Group[]): Promise<[Wanted, Observation][]> {
  const { spec } = (groups[0] as Group)[0];
  const connection = await connectTo(spec, AbortSignal.timeout(TIMEOUT_MS));
  const gets = pLimit(CONCURRENCY);
  const observed = await pLimit(CONCURRENCY).map(groups, (group) =>
    observeGroup(connection, group, gets).catch(() => []),
  );
  await confirmCluster(connection, spec.cluster);
  return observed.flat();
}

async function observeGroup(
  connection: Connection,
  group: Group,
  gets: LimitFunction,
): Promise<[Wanted, Observation][]> {
  const ref = refOf(group[0].spec);
  const resource = await findKind(connection, ref);
  if (!resource) return group.map((subject) => [subject, { state: 'absent' }]);
  const live = await readAll(connection, resource, group, gets);
  const isClosing = resource.namespaced && live.size > 0 && (await whyNamespaceCloses(connection, ref.namespace));
  const observed = group.map((subject): [Wanted, Observation] => [
    subject,
    observationOf(subject, live.get(subject.spec.object.metadata.name), Boolean(isClosing)),
  ]);
  const inDoubt = isClosing ? [] : observed.filter(([subject, seen]) => mayHaveControlledChange(subject, seen));
  await gets.map(inDoubt, async ([subject, seen]) => {
    const metadata = live.get(subject.spec.object.metadata.name) as Metadata;
    seen.state = await stateApartFromControlled({ connection, resource }, subject, metadata, seen.state);
  });
  return observed;
}

async function readAll(
  connection: Connection,
  resource: Resource,
  group: Group,
  gets: LimitFunction,
): Promise<Map<string, Metadata>> {
  const { namespace } = refOf(group[0].spec);
  const atMost = group.length * ENTRIES_PER_REQUEST;
  const listed =
    group.length > 2
      ? await connection.list(resource, { namespace, atMost, metadataOnly: true }).catch(ignoring(403, 405))
      : undefined;
  const live = new Map<string, Metadata>(listed?.map(({ metadata }) => [metadata.name, metadata]));
  if (listed && listed.length < atMost) return live;
  const missing = group.map(({ spec }) => spec.object.metadata).filter(({ name }) => !live.has(name));
  await gets.map(missing, async (place) => {
    const object = await connection.get(resource, place, { metadataOnly: true });
    if (object) live.set(place.name, object.metadata);
  });
  return live;
}

function observationOf(subject: Wanted, live: Metadata | undefined, inClosingNamespace: boolean): Observation {
  if (!live) return { state: 'absent' };
  const ref = refOf(subject.spec);
  const isRecorded = subject.uid === live.uid;
  const isGoing = inClosingNamespace || live.deletionTimestamp !== undefined;
  // Someone else's terminating object needs no --adopt: the apply waits until it is gone, then creates a new one.
  if (isGoing && !isRecorded) return { state: 'absent' };
  if (subject.uid === undefined) {
    const isMade = isMadeBy(subject.partOf ?? [subject.key], ref, live);
    // Only a chart hands a Namespace over. Any other that exists is borrowed.
    const isFromChart = isMade && subject.partOf !== undefined && releaseNamedBy(ref.cluster, live) !== undefined;
    const found = foundOf(ref, live, { borrowed: (isNamespace(ref) && !isFromChart) || undefined });
    return { ...found, state: 'present', ...(!isMade && { isForeign: true }) };
  }
  const handle = handleIn(subject.handle);
  // Release 0.1 adopted objects without taking over the fields of their former deploy tool.
  const isHalfAdopted =
    handle.owned && !handle.takenOver && !handle.borrowed && hasFormerTool({ ...subject.spec.object, metadata: live });
  return { uid: live.uid, state: isGoing || !isRecorded || isHalfAdopted ? 'drifted' : stateSince(handle, live) };
}
