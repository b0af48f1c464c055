import { isDeepStrictEqual } from 'node:util';
import { poll } from '../../support/index.js';
import type { ApplyOptions, Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ApiError, isAddressTaken, isMalformed } from '../api/errors.js';
import { unknownFieldsIn, withoutDuplicates, withoutNulls, withoutUnknown } from '../fields/lenient.js';
import { HELM_MANAGER, type KubeObject, type LiveObject, type Metadata } from '../objects/object.js';
import { withoutStringData } from '../objects/secrets.js';

/** How one object is reached. */
export interface Endpoint {
  connection: Connection;
  resource: Resource;
  /** The field manager, if it is not Coppice's own. */
  manager?: string;
  signal?: AbortSignal;
  /** The object is a chart's. Helm 3 leaves out unknown fields, and charts rely on that. The default goes by the manager. */
  isOfChart?: boolean;
  /** Hears of each unknown field that is left out. */
  onUnknown?(path: string): void;
}

/** No stored object has this resourceVersion, so an apply that sends it can create an object but not update one. */
export const ONLY_IF_ABSENT = { resourceVersion: '1' };

/** The request body for a server-side apply of the object. */
export function asSent(object: KubeObject, resource: Resource, precondition: Partial<Metadata> = {}): KubeObject {
  const metadata = { ...object.metadata, ...precondition };
  if (!resource.namespaced) delete metadata.namespace;
  // The server records no field manager for an object without fields. An empty map of labels makes it record one, which
  // is the proof that Coppice created the object.
  if (isBare(object)) metadata.labels = {};
  return { ...withoutStringData(object), metadata };
}

export function isBare({
  apiVersion: _version,
  kind: _kind,
  metadata,
  status: _status,
  ...fields
}: KubeObject): boolean {
  const values = [...Object.values(fields), metadata.labels, metadata.annotations, metadata.finalizers];
  return values.every((value) => value == null || (typeof value === 'object' && Object.keys(value).length === 0));
}

/** What a server-side apply refuses and `kubectl apply` accepts, and the rewrite that gets around each refusal. */
const REWRITES: [refusal: RegExp, rewrite: (object: KubeObject) => KubeObject][] = [
  [/duplicate entries for key/, withoutDuplicates],
  [/Invalid value: "null"/, withoutNulls],
];

type SendOptions = Omit<ApplyOptions, 'signal'>;

const ADDRESS_PATIENCE_MS = 1500;
const ADDRESS_PAUSE_MS = 250;

/** A server-side apply. It waits a moment for an address that a Service of the same batch may be giving up. */
export async function send(endpoint: Endpoint, body: KubeObject, options: SendOptions = {}): Promise<LiveObject> {
  const trySending = (): Promise<LiveObject | undefined> =>
    sendLeniently(endpoint, body, options).catch((error: unknown) => {
      if (options.dryRun || !isAddressTaken(error)) throw error;
      return undefined;
    });
  const polling = { everyMs: ADDRESS_PAUSE_MS, patienceMs: ADDRESS_PATIENCE_MS, signal: endpoint.signal };
  return (await poll(trySending, polling)) ?? sendLeniently(endpoint, body, options);
}

/** Rewrites a manifest only after a refusal, since a custom resource may mean its nulls. */
async function sendLeniently(
  endpoint: Endpoint,
  body: KubeObject,
  options: SendOptions,
  rewrites = REWRITES,
): Promise<LiveObject> {
  const { connection, resource, manager, signal, isOfChart = manager === HELM_MANAGER } = endpoint;
  try {
    return await connection.apply(resource, body, { ...options, manager: options.manager ?? manager, signal });
  } catch (error) {
    const unknown = isOfChart && isMalformed(error) ? unknownFieldsIn(error.message) : [];
    const known = unknown.reduce((rest, path) => withoutUnknown(rest, path) as KubeObject, body);
    if (!isDeepStrictEqual(known, body)) {
      for (const path of unknown) endpoint.onUnknown?.(path);
      return sendLeniently(endpoint, known, options, rewrites);
    }
    const used = rewrites.find(([refusal]) => error instanceof ApiError && refusal.test(error.message));
    if (!used) throw error;
    return sendLeniently(
      endpoint,
      used[1](body),
      options,
      rewrites.filter((other) => other !== used),
    );
  }
}
