import type { LimitFunction } from 'p-limit';
import pLimit from 'p-limit';
import { at, MultiMap } from '../../model/core/index.js';
import type { Connection, GetOptions } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { apiVersionOf, kindName, type LiveObject, type ObjectRef, parseObjectKey } from '../objects/object.js';
import { findKind, type Located } from './locate.js';

/** An object that exists now. */
export interface Present extends Located {
  key: string;
  ref: ObjectRef;
}

type Wanted = Pick<Present, 'key' | 'ref'>;

/** One GET costs about as much as this many entries in a list of metadata, or of whole objects. */
const ENTRIES_PER_REQUEST = { metadata: 50, whole: 10 };
const AT_ONCE = 16;

/** Reads these objects of one kind and namespace, by name: with one list, or with single GETs where those are cheaper. */
export async function readNamed(
  connection: Connection,
  resource: Resource,
  { namespace, names }: { namespace: string; names: string[] },
  options: GetOptions = {},
  gets: LimitFunction = pLimit(AT_ONCE),
): Promise<Map<string, LiveObject>> {
  const atMost = names.length * ENTRIES_PER_REQUEST[options.metadataOnly ? 'metadata' : 'whole'];
  const listed =
    names.length > 2
      ? await connection.list(resource, { ...options, namespace, atMost }).catch(ignoring(403, 405))
      : undefined;
  const wanted = new Set(names);
  const live = new Map(
    listed?.flatMap((object) => (wanted.has(object.metadata.name) ? [[object.metadata.name, object]] : [])),
  );
  if (listed && listed.length < atMost) return live;
  await gets.map(
    names.filter((name) => !live.has(name)),
    async (name) => {
      const object = await connection.get(resource, { namespace, name }, options);
      if (object) live.set(name, object);
    },
  );
  return live;
}

/** Reads the objects with these keys, and returns those that exist. */
export async function findPresent(
  connection: Connection,
  keys: Iterable<string>,
  signal?: AbortSignal,
  metadataOnly = false,
): Promise<Present[]> {
  const groups = new MultiMap<Wanted>();
  for (const key of new Set(keys)) {
    const ref = parseObjectKey(key);
    if (ref) groups.add(`${kindName(ref)} ${ref.namespace}`, { key, ref });
  }
  const gets = pLimit(AT_ONCE);
  const found = await pLimit(AT_ONCE).map(groups.values(), async (group) => {
    const { ref: first } = at(group, 0);
    const resource = await findKind(connection, first);
    if (!resource) return [];
    const names = group.map(({ ref }) => ref.name);
    const live = await readNamed(
      connection,
      resource,
      { namespace: first.namespace, names },
      { signal, metadataOnly },
      gets,
    );
    const type = { apiVersion: apiVersionOf(resource), kind: resource.kind };
    return group.flatMap(({ key, ref }) => {
      const object = live.get(ref.name);
      return object ? { key, ref, resource, live: Object.assign(object, type) } : [];
    });
  });
  return found.flat();
}
