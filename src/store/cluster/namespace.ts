import { type Connection, isAbsence, STATE_LABEL, STATE_NAME } from '../../kube/index.js';
import { StoreError } from '../store-error.js';

const REQUEST_TIMEOUT_MS = 30_000;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export interface Stored {
  metadata: { name: string; resourceVersion: string; annotations?: Record<string, string> };
}

export interface Secret extends Stored {
  data?: Record<string, string>;
}

export interface Lease extends Stored {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; acquireTime?: string; renewTime?: string };
}

/** The requests that the store makes. They need no discovery, and no right outside the Namespace. */
export class StateNamespace {
  readonly description: string;
  readonly server: string;
  readonly #secrets: string;
  readonly #leases: string;

  constructor(
    private readonly connection: Connection,
    readonly name: string,
  ) {
    this.server = connection.transport.server.href;
    this.description = `the Namespace ${name} at ${connection.transport.server.origin}`;
    this.#secrets = `/api/v1/namespaces/${name}/secrets`;
    this.#leases = `/apis/coordination.k8s.io/v1/namespaces/${name}/leases`;
  }

  /** Throws if the server says that the Namespace does not exist. An account that may not ask passes. */
  async requireExists(): Promise<void> {
    if (await this.#request({ path: `/api/v1/namespaces/${this.name}` }).catch((error) => !isAbsence(error))) return;
    throw this.missing();
  }

  missing(): StoreError {
    return new StoreError(
      `COPPICE_STATE_NAMESPACE names ${this.description}, which does not exist. ` +
        `For a new store, create it: kubectl create namespace ${this.name}`,
    );
  }

  getSecret(name: string): Promise<Secret | undefined> {
    return this.#request<Secret>({ path: `${this.#secrets}/${name}` }).catch(undefinedIfAbsent);
  }

  async segmentNames(): Promise<string[]> {
    const path = `${this.#secrets}?labelSelector=${encodeURIComponent(`${STATE_LABEL}=segment`)}`;
    const { items } = await this.#request<{ items: Stored[] | null }>({ path, accept: METADATA_LIST });
    return (items ?? []).map(({ metadata }) => metadata.name);
  }

  async createSegment(name: string, bytes: Buffer): Promise<void> {
    const body = { ...secret({ name }, 'segment', { bytes }), immutable: true };
    await this.#request({ method: 'POST', path: this.#secrets, body, accept: METADATA_ONLY });
  }

  /** Replaces the head if it still has `resourceVersion`, or creates it. Returns its new resource version. */
  async putHead(data: Record<string, Buffer>, resourceVersion?: string): Promise<string> {
    const body = secret({ name: STATE_NAME, resourceVersion }, 'head', data);
    const where = resourceVersion
      ? ({ method: 'PUT', path: `${this.#secrets}/${STATE_NAME}` } as const)
      : ({ method: 'POST', path: this.#secrets } as const);
    return (await this.#request<Stored>({ ...where, body, accept: METADATA_ONLY })).metadata.resourceVersion;
  }

  async deleteSegment(name: string): Promise<void> {
    await this.#request({ method: 'DELETE', path: `${this.#secrets}/${name}` }).catch(undefinedIfAbsent);
  }

  getLease(): Promise<Lease | undefined> {
    return this.#request<Lease>({ path: `${this.#leases}/${STATE_NAME}` }).catch(undefinedIfAbsent);
  }

  createLease(spec: Lease['spec']): Promise<Lease> {
    const body = { metadata: { name: STATE_NAME, labels: { [STATE_LABEL]: 'turn' } }, spec };
    return this.#request({ method: 'POST', path: this.#leases, body });
  }

  /** A list is sent as a JSON patch, and anything else as a merge patch. */
  patchLease(body: object): Promise<Lease> {
    const contentType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
    return this.#request({ method: 'PATCH', path: `${this.#leases}/${STATE_NAME}`, body, contentType });
  }

  #request<T>(request: Parameters<Connection['transport']['request']>[0]): Promise<T> {
    return this.connection.transport.request<T>({ ...request, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  }
}

function undefinedIfAbsent(error: unknown): undefined {
  if (!isAbsence(error)) throw error;
}

function secret(metadata: object, role: string, data: Record<string, Buffer>): object {
  return {
    metadata: { ...metadata, labels: { [STATE_LABEL]: role } },
    type: 'coppice.dev/state',
    data: Object.fromEntries(Object.entries(data).map(([key, bytes]) => [key, bytes.toString('base64')])),
  };
}
