import type { Resource } from '../../kube/index.js';
import {
  checkCascade,
  ignoring,
  type LiveObject,
  locate,
  type Metadata,
  type ObjectRef,
  objectName,
  parseObjectKey,
  removeFinalizer,
  whyStillThere,
  whyUndeletable,
} from '../../kube/index.js';
import type { Site } from './history.js';
import { findPods, mayOwnPods, PODS } from './pods.js';
import { releaseName } from './schema.js';
import { rivalClaims, save, type Work } from './work.js';

/** An object that exists now. */
export interface Present {
  key: string;
  ref: ObjectRef;
  resource: Resource;
  live: LiveObject;
}

export type Obstacle = { held: string } | { pending: string };

const KEEP_ADVICE = 'To go on without deleting it, annotate it with helm.sh/resource-policy=keep';

/** Those of the objects that exist. Of each of the others, the server has said that it does not. */
export async function findPresent({ connection, signal }: Site, keys: Iterable<string>): Promise<Present[]> {
  const find = async (key: string): Promise<Present[]> => {
    const ref = parseObjectKey(key);
    const found = ref && (await locate(connection, ref, signal));
    return found ? [{ key, ref, ...found }] : [];
  };
  return (await Promise.all([...new Set(keys)].map(find))).flat();
}

export const hasKeepPolicy = ({ annotations }: Metadata): boolean =>
  /^\s*keep\s*$/i.test(annotations?.['helm.sh/resource-policy'] ?? '');

export const isKept = (work: Work, { key, ref, live }: Present): boolean =>
  hasKeepPolicy(live.metadata) || whyUndeletable(ref, live.metadata) !== undefined || work.notOwn.has(key);

export const isTerminating = ({ live }: Present): boolean => live.metadata.deletionTimestamp !== undefined;

/** The release that Helm last wrote the object for. */
function releaseOf({ ref, live }: Present): string | undefined {
  const { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': namespace = '' } =
    live.metadata.annotations ?? {};
  return release === undefined ? undefined : releaseName({ cluster: ref.cluster, namespace, release });
}

export const belongsTo = ({ spec }: Site, object: Present): boolean => releaseOf(object) === releaseName(spec);

export const isTakenOver = (site: Site, object: Present): boolean =>
  releaseOf(object) !== undefined && !belongsTo(site, object);

/**
 * Why these objects must not be deleted now: something else has or uses one of them, or one is a Namespace or a CRD that would
 * take others with it. `alsoGoing` are the keys of further objects that are no loss.
 */
export async function findObstacle(
  work: Work,
  leaving: Present[],
  alsoGoing: string[] = [],
): Promise<Obstacle | undefined> {
  const whole = new Map(leaving.filter((each) => !isTerminating(each)).map((each) => [each.key, each]));
  if (whole.size === 0) return undefined;
  const hold = ({ ref }: Present, why: string): Obstacle => ({
    held: `it would delete ${objectName(ref)}, ${why}. ${KEEP_ADVICE}`,
  });

  for (const { key, item, installation, due } of await rivalClaims(work, [...whole.keys()])) {
    const object = whole.get(key);
    if (object && !due) return hold(object, `which ${item} of installation ${installation} claims`);
  }
  for (const { to, item, why } of work.phase === 'apply' ? await work.step.users([...whole.keys()]) : []) {
    const object = whole.get(to);
    if (object) return hold(object, `which ${item} still depends on (${why})`);
  }
  for (const object of whole.values()) {
    if (isTakenOver(work, object)) return hold(object, `which now belongs to ${releaseOf(object)}`);
  }

  const going = new Set([...leaving.map(({ key }) => key), ...alsoGoing]);
  const options = {
    signal: work.step.signal,
    claims: (keys: string[]) => rivalClaims(work, keys),
    goesWith: (key: string) => going.has(key),
  };
  let waiting: Obstacle | undefined;
  for (const object of whole.values()) {
    const cascade = await checkCascade(work.connection, object.ref, object.live, options);
    if (cascade && 'held' in cascade) return hold(object, `and ${cascade.held}`);
    if (cascade) waiting ??= { pending: `${objectName(object.ref)}: ${cascade.pending}` };
  }
  return waiting;
}

/** Adds the Pods of these objects to those that a sweep waits for. Save the handle before deleting the objects. */
export async function trackPods(work: Work, leaving: Present[]): Promise<void> {
  const owners = leaving.filter(({ ref }) => mayOwnPods(ref));
  if (owners.length === 0) return;
  const { namespaces = [], uids = [] } = work.handle.podOwners ?? {};
  const found = await findPods(work, {
    namespaces: [...new Set([...namespaces, ...owners.map(({ ref }) => ref.namespace || work.spec.namespace)])],
    uids: [...uids, ...owners.map(({ live }) => live.metadata.uid)],
  });
  work.handle.podOwners = found.owners;
}

/**
 * Sees to it that these objects of the release, and their Pods, are gone. It deletes what Helm has passed over, such
 * as the objects of a failed revision. Undefined means that all are confirmed absent.
 */
export async function sweep(work: Work, keys: string[], alsoGoing: string[] = []): Promise<Obstacle | undefined> {
  const { connection, step } = work;
  // One that a controller or a person has made anew under the same name is not the release's.
  const isLeaving = (object: Present): boolean =>
    (belongsTo(work, object) && !isKept(work, object)) || (isTerminating(object) && !releaseOf(object));
  let leaving = (await findPresent(work, keys)).filter(isLeaving);

  const passedOver = leaving.filter((object) => !isTerminating(object));
  if (passedOver.length > 0) {
    const obstacle = await findObstacle(work, leaving, alsoGoing);
    if (obstacle) return obstacle;
    await trackPods(work, passedOver);
    await save(work);
    const remove = ({ resource, ref, live }: Present): Promise<unknown> => {
      const options = { preconditions: { uid: live.metadata.uid }, propagationPolicy: 'Background' } as const;
      return connection.delete(resource, ref, options, step.signal).catch(ignoring(404));
    };
    await Promise.all(passedOver.map(remove));
    leaving = (await findPresent(work, keys)).filter(isLeaving);
  }

  const remaining = [...leaving, ...(await remainingPods(work))];
  const { finalizer } = step;
  for (const { resource, live } of remaining) {
    if (finalizer) await removeFinalizer(connection, resource, live, finalizer, step.signal);
  }
  if (remaining.length > 0) return { pending: describeRemaining(remaining) };
  delete work.handle.podOwners;
  return undefined;
}

type Remaining = Omit<Present, 'key'>;

async function remainingPods(work: Work): Promise<Remaining[]> {
  if (!work.handle.podOwners) return [];
  const { pods } = await findPods(work, work.handle.podOwners);
  return pods.map((live) => {
    const { name, namespace = '' } = live.metadata;
    return { ref: { cluster: work.spec.cluster, group: '', kind: 'Pod', namespace, name }, resource: PODS, live };
  });
}

const SHOWN = 3;

export function describeRemaining(remaining: Remaining[]): string {
  // What has a finalizer is the likely cause of the rest.
  const hasFinalizer = ({ live }: Remaining): number => Number(Boolean(live.metadata.finalizers?.length));
  const shown = remaining.toSorted((a, b) => hasFinalizer(b) - hasFinalizer(a)).slice(0, SHOWN);
  const reasons = shown.map(
    ({ ref, live }) =>
      `${objectName(ref)}: ${live.metadata.deletionTimestamp ? whyStillThere(live) : 'it has yet to be deleted'}`,
  );
  return [...reasons, ...(remaining.length > SHOWN ? [`and ${remaining.length - SHOWN} more`] : [])].join('; ');
}
