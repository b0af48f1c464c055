import { cached } from '../../model/core/index.js';
import { confirmCluster } from '../api/connect.js';
import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { hasCode, ignoring } from '../api/errors.js';
import { abortable, sharedCall, sharedDeadline } from '../api/shared-call.js';
import { DEFINITIONS } from '../objects/built-in.js';
import { definedBy } from '../objects/definition.js';
import { type GroupKind, kindName, type LiveObject, type ObjectRef } from '../objects/object.js';

export interface Located {
  resource: Resource;
  live: LiveObject;
}

type Wanted = ObjectRef & { version?: string };

/**
 * Reads the live object, in its recorded API version or any other. Returns undefined only if the object is absent and
 * the server that said so is the recorded cluster.
 */
export async function locate(connection: Connection, ref: Wanted, signal?: AbortSignal): Promise<Located | undefined> {
  const read = async (): Promise<Located | undefined> => {
    const resource = await abortable(findKind(connection, ref), signal, 'discovery');
    const live = resource && (await connection.get(resource, ref, { signal }));
    return resource && live && { resource, live };
  };
  // After a 404 for a path that is no longer served, the connection clears its discovery cache. So read once more.
  const found = await read().catch((error: unknown) => (hasCode(error, 404) ? read() : Promise.reject(error)));
  if (!found) await confirmCluster(connection, ref.cluster, signal);
  return found;
}

/**
 * Finds the API resource for a kind. Returns undefined only if the kind does not exist. Throws if its CRD exists but
 * serves no version, because objects of the kind may then still be stored.
 */
export async function findKind(
  connection: Connection,
  of: GroupKind & { version?: string },
): Promise<Resource | undefined> {
  const resource = await connection.discovery.anyVersion(of);
  if (resource) return resource;
  for (const { metadata } of await definitionsIn(connection)) {
    if (metadata.name.slice(metadata.name.indexOf('.') + 1) !== of.group) continue;
    const crd = await connection.get(DEFINITIONS, metadata, { signal: sharedDeadline() }).catch(ignoring(403));
    if (crd && definedBy(crd).kind === of.kind) {
      throw new Error(`${kindName(of)} is not served, but its CustomResourceDefinition ${metadata.name} exists`);
    }
  }
  return undefined;
}

const definitionLists = new WeakMap<Connection, () => Promise<LiveObject[] | undefined>>();

async function definitionsIn(connection: Connection): Promise<LiveObject[]> {
  const list = () =>
    connection.list(DEFINITIONS, { metadataOnly: true, signal: sharedDeadline() }).catch(ignoring(403));
  return (await cached(definitionLists, connection, () => sharedCall(list))()) ?? [];
}
