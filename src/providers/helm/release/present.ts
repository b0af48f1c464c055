import pLimit from 'p-limit';
import {
  apiVersionOf,
  confirmCluster,
  findKind,
  ignoring,
  kindName,
  type LiveObject,
  locate,
  type ObjectRef,
  objectName,
  parseObjectKey,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
  type Resource,
  releaseKey,
  releaseNamedBy,
  whyStillThere,
} from '../../../kube/index.js';
import { MultiMap } from '../../../model/core/index.js';
import type { ReleaseRef } from '../schema.js';
import type { Site } from './history.js';

/** Coppice writes as Helm does, so that Helm's next upgrade can change or remove the same fields. */
export const HELM_MANAGER = 'helm';

/** An object that exists now. */
export interface Present {
  key: string;
  ref: ObjectRef;
  resource: Resource;
  live: LiveObject;
}

type Wanted = Pick<Present, 'key' | 'ref'>;

/**
 * From this many objects of a kind in a namespace, one list replaces a request for each. The list is given up if the
 * namespace has this many times more objects of that kind than are wanted.
 */
const LIST_FROM = 10;
export const AT_ONCE = 32;

/** Reads these objects, and returns those that exist. The release's cluster has confirmed that the others do not. */
export async function findPresent(site: Site, keys: Iterable<string>): Promise<Present[]> {
  const groups = new MultiMap<Wanted>();
  for (const key of new Set(keys)) {
    const ref = parseObjectKey(key);
    if (ref) groups.add(`${kindName(ref)} ${ref.namespace}`, { key, ref });
  }
  const limit = pLimit(AT_ONCE);
  const get = async ({ key, ref }: Wanted): Promise<Present[]> => {
    const found = await locate(site.connection, ref, site.signal);
    return found ? [{ key, ref, ...found }] : [];
  };
  const found = [...groups.values()].map(
    async (group) => (await list(site, group)) ?? (await limit.map(group, get)).flat(),
  );
  return (await Promise.all(found)).flat();
}

/** Returns undefined if the objects, which have one kind and namespace, are better read one by one. */
async function list({ spec, connection, signal }: Site, group: Wanted[]): Promise<Present[] | undefined> {
  const [first] = group;
  const resource = first && group.length >= LIST_FROM && (await findKind(connection, first.ref));
  if (!resource) return undefined;
  const atMost = group.length * LIST_FROM;
  const listed = await connection
    .list(resource, { namespace: first.ref.namespace, atMost, signal })
    .catch(ignoring(403, 404, 405));
  if (!listed || listed.length >= atMost) return undefined;
  const byName = new Map(listed.map((live) => [live.metadata.name, live]));
  const type = { apiVersion: apiVersionOf(resource), kind: resource.kind };
  const present = group.flatMap(({ key, ref }) => {
    const live = byName.get(ref.name);
    return live ? [{ key, ref, resource, live: Object.assign(live, type) }] : [];
  });
  if (present.length < group.length) await confirmCluster(connection, spec.cluster, signal);
  return present;
}

export const isTerminating = ({ live }: Pick<Present, 'live'>): boolean =>
  live.metadata.deletionTimestamp !== undefined;

/** The labels and annotations that Helm adds to each object of a release. */
export const ownershipOf = ({
  release,
  namespace,
}: ReleaseRef): Record<'labels' | 'annotations', Record<string, string>> => ({
  labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  annotations: { [RELEASE_NAME]: release, [RELEASE_NAMESPACE]: namespace },
});

export const releaseOf = ({ ref, live }: Present): ReleaseRef | undefined => releaseNamedBy(ref.cluster, live.metadata);

export function belongsTo({ spec }: Site, object: Present): boolean {
  const owner = releaseOf(object);
  return owner !== undefined && releaseKey(owner) === releaseKey(spec);
}

export const isTakenOver = (site: Site, object: Present): boolean =>
  releaseOf(object) !== undefined && !belongsTo(site, object);

const SHOWN = 3;

/** Says what the first few of these objects, whose deletion has not ended, are waiting for. */
export function describeRemaining(remaining: Omit<Present, 'key'>[]): string {
  // An object with a finalizer is the likely cause of the rest.
  const hasFinalizer = ({ live }: Pick<Present, 'live'>): number => Number(Boolean(live.metadata.finalizers?.length));
  const shown = remaining.toSorted((a, b) => hasFinalizer(b) - hasFinalizer(a)).slice(0, SHOWN);
  const reasons = shown.map(
    (each) => `${objectName(each.ref)}: ${isTerminating(each) ? whyStillThere(each.live) : 'it has yet to be deleted'}`,
  );
  return [...reasons, ...(remaining.length > SHOWN ? [`and ${remaining.length - SHOWN} more`] : [])].join('; ');
}
