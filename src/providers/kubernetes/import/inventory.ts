import pLimit from 'p-limit';
import {
  apiVersionOf,
  builtIn,
  type Connection,
  type GroupKind,
  type LiveObject,
  objectName,
  type Resource,
} from '../../../kube/index.js';

const PARALLEL_READS = 16;

export const CONFIG_MAP = builtIn('v1', 'ConfigMap');

/** The other tool's record cannot be found or read. The message says what to do. */
export class SourceError extends Error {
  override name = 'SourceError';
}

/** Where to look for the other tool's record. */
export interface ToolPlace {
  connection: Connection;
  namespace: string;
}

/** What another tool manages. */
export interface ToolInventory {
  objects: LiveObject[];
  /** Which of `objects` refer to which, if the tool records that. */
  references?: { from: LiveObject; to: LiveObject }[];
  notes: string[];
}

/** An object as an inventory lists it. */
export type ListedObject = GroupKind & { version?: string; namespace: string; name: string };

export const typed = (live: LiveObject, resource: Resource): LiveObject => ({
  ...live,
  apiVersion: apiVersionOf(resource),
  kind: resource.kind,
});

export const mapReads = <T, R>(values: T[], read: (value: T) => Promise<R>): Promise<R[]> =>
  pLimit(PARALLEL_READS).map(values, read);

/**
 * Returns the live object of each entry, in order. Gives undefined, and adds a note, for an object that is gone or
 * belongs to a controller.
 */
export async function readEntries(
  entries: ListedObject[],
  site: ToolPlace,
  notes: string[],
): Promise<(LiveObject | undefined)[]> {
  const found = await mapReads(entries, async (entry) => {
    const resource = await site.connection.discovery.anyVersion(entry);
    const place = { namespace: entry.namespace || site.namespace, name: entry.name };
    const live = resource && (await site.connection.get(resource, place));
    return live && typed(live, resource);
  });
  return entries.map((entry, index) => {
    const live = found[index];
    const owner = live?.metadata.ownerReferences?.find(({ controller }) => controller);
    if (live && !owner) return live;
    const reason = owner ? `${owner.kind} ${owner.name} controls it` : 'it does not exist';
    notes.push(`${objectName(entry)} is not imported: ${reason}`);
    return undefined;
  });
}
