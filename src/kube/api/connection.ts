import type { KubeConfig } from '@kubernetes/client-node';
import type { JsonObject } from '../../model/core/index.js';
import { FIELD_MANAGER, type KubeObject, type LiveObject, type Metadata } from '../objects/object.js';
import { whyMalformed } from '../objects/secrets.js';
import { apiPath, Discovery, type Resource } from './discovery.js';
import { ApiError, hasCode, isAbsence } from './errors.js';
import { Identity } from './identity.js';
import { type HttpRequest, Transport } from './transport.js';

/** Names one object of a kind. The namespace is ignored for a cluster-scoped kind. */
export type Place = { namespace?: string; name: string };

export interface GetOptions {
  metadataOnly?: boolean;
  signal?: AbortSignal;
}

export interface ListOptions extends GetOptions {
  /** If this is undefined or empty, all namespaces are listed. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Stop after the page that reaches this many objects. */
  atMost?: number;
  pageSize?: number;
}

export interface ApplyOptions {
  manager?: string;
  dryRun?: boolean;
  signal?: AbortSignal;
}

export interface DeleteOptions {
  preconditions: { uid: string; resourceVersion?: string };
  propagationPolicy: 'Background' | 'Foreground' | 'Orphan';
}

export interface ListResult {
  objects: LiveObject[];
  /** A watch that starts from this version misses no later change. */
  resourceVersion: string;
}

type Page = { items: LiveObject[] | null; metadata: { continue?: string; resourceVersion: string } };

const PAGE_SIZE = 1000;
const MAX_LIST_RESTARTS = 3;

const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** A client for the API server of one kubeconfig context. */
export class Connection {
  readonly context: string;
  /** The context's default namespace. */
  readonly namespace: string;
  readonly description: string;
  readonly transport: Transport;
  readonly discovery: Discovery;
  readonly identity: Identity;

  constructor(config: KubeConfig) {
    this.context = config.currentContext;
    this.namespace = config.getContextObject(this.context)?.namespace || 'default';
    this.transport = new Transport(config);
    this.discovery = new Discovery(this.transport);
    this.identity = new Identity(this.transport, config);
    this.description = `${this.context} (${this.transport.server.origin})`;
  }

  /** Reads one object. Returns undefined only if the server says that this object does not exist. */
  async get(resource: Resource, place: Place, options: GetOptions = {}): Promise<LiveObject | undefined> {
    const accept = options.metadataOnly ? metadataAs('PartialObjectMetadata') : undefined;
    try {
      return await this.#request({ path: objectPath(resource, place), accept, signal: options.signal });
    } catch (error) {
      if (isAbsence(error)) return undefined;
      throw error;
    }
  }

  /**
   * Lists objects as of one moment, and starts again if a page token expires. They may lack `apiVersion` and `kind`.
   */
  async list(resource: Resource, options: ListOptions = {}): Promise<LiveObject[]> {
    return (await this.snapshot(resource, options)).objects;
  }

  /** Like `list`, with the version of the list. */
  async snapshot(resource: Resource, options: ListOptions = {}): Promise<ListResult> {
    for (let restarts = 0; ; restarts++) {
      try {
        return await this.#listPages(resource, options);
      } catch (error) {
        if (!hasCode(error, 410) || restarts === MAX_LIST_RESTARTS) throw error;
      }
    }
  }

  /** A forced server-side apply. */
  apply(resource: Resource, object: KubeObject, options: ApplyOptions = {}): Promise<LiveObject> {
    const query = `fieldManager=${options.manager ?? FIELD_MANAGER}&force=true${options.dryRun ? '&dryRun=All' : ''}`;
    const path = `${objectPath(resource, object.metadata)}?${query}`;
    const contentType = 'application/apply-patch+yaml';
    return this.#request({ method: 'PATCH', path, body: object, contentType, signal: options.signal });
  }

  /** Asks whether the server would create this object. Changes nothing. */
  dryRunCreate(resource: Resource, object: KubeObject, signal?: AbortSignal): Promise<LiveObject> {
    const path = `${kindPath(resource, object.metadata.namespace)}?dryRun=All`;
    return this.#request({ method: 'POST', path, body: object, signal });
  }

  /** Asks what the server would store if this object overwrote the live one. Changes nothing. */
  dryRunUpdate(resource: Resource, object: KubeObject, signal?: AbortSignal): Promise<LiveObject> {
    const path = `${objectPath(resource, object.metadata)}?dryRun=All`;
    return this.#request({ method: 'PUT', path, body: object, signal });
  }

  /** A JSON merge patch. */
  patch(resource: Resource, place: Place, body: JsonObject, signal?: AbortSignal): Promise<LiveObject> {
    const path = `${objectPath(resource, place)}?fieldManager=${FIELD_MANAGER}`;
    return this.#request({ method: 'PATCH', path, body, contentType: 'application/merge-patch+json', signal });
  }

  /**
   * Requests a deletion. Returns true if the answer proves that the object is gone, and false if it was only accepted.
   */
  async delete(resource: Resource, place: Place, options: DeleteOptions, signal?: AbortSignal): Promise<boolean> {
    const path = objectPath(resource, place);
    type Answer = { kind: string; status?: unknown; details?: { uid?: string }; metadata?: Partial<Metadata> };
    const answer = await this.#request<Answer>({ method: 'DELETE', path, body: options, signal });
    const { uid } = options.preconditions;
    if (answer.kind === 'Status') return answer.status === 'Success' && answer.details?.uid === uid;
    // If a finalizer or grace period delays the deletion, the answer is the terminating object. For a Service or a
    // ServiceAccount it is always the object. Only the core group is trusted with that, since no other server serves it.
    return resource.group === '' && answer.metadata?.uid === uid && !answer.metadata.deletionTimestamp;
  }

  async #listPages(resource: Resource, options: ListOptions): Promise<ListResult> {
    const { namespace, labelSelector, fieldSelector, atMost = Number.POSITIVE_INFINITY, signal } = options;
    const accept = options.metadataOnly ? metadataAs('PartialObjectMetadataList') : undefined;
    const query = new URLSearchParams({
      limit: String(Math.min(options.pageSize ?? PAGE_SIZE, atMost)),
      ...(labelSelector && { labelSelector }),
      ...(fieldSelector && { fieldSelector }),
    });
    const objects: LiveObject[] = [];
    for (;;) {
      const page = await this.#request<Page>({ path: `${kindPath(resource, namespace)}?${query}`, accept, signal });
      for (const object of page.items ?? []) objects.push(object);
      const { resourceVersion } = page.metadata;
      if (!page.metadata.continue || objects.length >= atMost) return { objects, resourceVersion };
      query.set('continue', page.metadata.continue);
    }
  }

  async #request<T = LiveObject>(request: HttpRequest): Promise<T> {
    const fault = whyMalformed((request.body ?? {}) as KubeObject);
    if (fault) throw new ApiError(400, { message: fault });
    try {
      return await this.transport.request<T>(request);
    } catch (error) {
      if (hasCode(error, 404) && !isAbsence(error)) this.discovery.forget();
      throw error;
    }
  }
}

export function kindPath(resource: Resource, namespace: string | undefined): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${apiPath(resource)}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Place): string {
  // Without a name or namespace the path would address the whole collection, and a DELETE would empty it.
  if (!name || (resource.namespaced && !namespace)) throw new Error(`a ${resource.kind} needs a name and a namespace`);
  return `${kindPath(resource, namespace)}/${encodeURIComponent(name)}`;
}
