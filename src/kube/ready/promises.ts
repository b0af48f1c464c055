// What a CRD says about the status that objects of its kind will get.
import { LRUCache } from 'lru-cache';
import { cached, cachedRead, type Json, valueAt } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ignoring } from '../api/errors.js';
import { abortable, sharedDeadline } from '../api/shared-call.js';
import { DEFINITIONS } from '../objects/built-in.js';
import type { KubeObject } from '../objects/object.js';
import { objectsAt } from '../objects/paths.js';

/** `ready`: a `Ready` condition. `status`: perhaps some status. `nothing`: the objects cannot have one. */
export type Promised = 'ready' | 'status' | 'nothing';

const READY_COLUMN = /conditions\[\?\(@\.type\s*==\s*["']Ready["']\)\]/;
const CACHED = { max: 200, ttl: 5000 };

export function promisedBy(crd: KubeObject, version: string): Promised {
  const served = objectsAt(crd, 'spec.versions').find(({ name }) => name === version);
  const schema = valueAt(served, ['schema', 'openAPIV3Schema']);
  const status = valueAt(schema, ['properties', 'status']);
  if (schema && !status && !valueAt(schema, ['x-kubernetes-preserve-unknown-fields'])) return 'nothing';
  const conditions = valueAt(status, ['properties', 'conditions']);
  const listed = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
  const defaults = [valueAt(status, ['default', 'conditions']), valueAt(conditions, ['default'])].flatMap(listed);
  const types = [
    ...defaults.map((condition) => valueAt(condition, ['type'])),
    ...listed(valueAt(conditions, ['items', 'properties', 'type', 'enum'])),
  ];
  const hasColumn = objectsAt(served, 'additionalPrinterColumns').some(({ jsonPath }) =>
    READY_COLUMN.test(String(jsonPath)),
  );
  return hasColumn || types.includes('Ready') ? 'ready' : 'status';
}

const known = new WeakMap<Connection, LRUCache<string, Promise<Promised>>>();

/** An aggregated API has no CRD, and an account may not be allowed to read one. Either may write a status. */
export function readPromised(connection: Connection, resource: Resource, signal?: AbortSignal): Promise<Promised> {
  const cache = cached(known, connection, () => new LRUCache(CACHED));
  const name = `${resource.plural}.${resource.group}`;
  const key = `${name}/${resource.version}`;
  const read = async (): Promise<Promised> => {
    const crd = await connection.get(DEFINITIONS, { name }, { signal: sharedDeadline() }).catch(ignoring(403));
    return crd ? promisedBy(crd, resource.version) : 'status';
  };
  return abortable(cachedRead(cache, key, read), signal, `the CRD ${name} cannot be read`);
}

/** Call it once a CRD has changed. */
export const forgetPromised = (connection: Connection): void => void known.delete(connection);
