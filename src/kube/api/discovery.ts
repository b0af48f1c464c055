import { LRUCache } from 'lru-cache';
import { cached } from '../../model/core/index.js';
import { apiVersionOf, type GroupKind, parseApiVersion } from '../objects/object.js';
import { ApiError, ignoring } from './errors.js';
import { sharedCall, sharedDeadline } from './shared-call.js';
import type { Transport } from './transport.js';

/** A kind as one API version serves it. */
export interface Resource extends GroupKind {
  version: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

export interface Catalogue {
  /** Each kind once, in its preferred version. */
  resources: Resource[];
  /** API versions that are registered but unavailable, so their kinds are unknown. */
  down: { group: string; version: string; reason: string }[];
}

type ResourceList = { resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] | null }[] };
type Group = { versions: { groupVersion: string }[] | null };

export const apiPath = (of: { group: string; version: string }): string =>
  of.group
    ? `/apis/${encodeURIComponent(of.group)}/${encodeURIComponent(of.version)}`
    : `/api/${encodeURIComponent(of.version)}`;

/** Finds out which kinds a cluster serves. A kind that exists is cached for 30 s. A missing kind is never cached. */
export class Discovery {
  readonly #known = new LRUCache<string, Resource[]>({ max: 1000, ttl: 30_000, ttlResolution: 0 });
  readonly #readers = new Map<string, () => Promise<Resource[]>>();

  constructor(private readonly transport: Transport) {}

  /** Returns the kind in exactly this version, or undefined if it is not served. Throws if its API is unavailable. */
  async resource(of: GroupKind & { version: string }): Promise<Resource | undefined> {
    const apiVersion = apiVersionOf(of);
    const matches = (resource: Resource): boolean => resource.kind === of.kind;
    return this.#known.get(apiVersion)?.find(matches) ?? (await this.#read(apiVersion)).find(matches);
  }

  /** Returns the kind in this version if that is served, else in any other. Returns undefined if there is none. */
  async anyVersion(of: GroupKind & { version?: string }): Promise<Resource | undefined> {
    const version = of.version ?? (of.group ? undefined : 'v1');
    const exact = version && (await this.resource({ group: of.group, kind: of.kind, version }));
    if (exact) return exact;
    if (!of.group) return undefined;
    const group = await this.#get<Group>(`/apis/${encodeURIComponent(of.group)}`).catch(ignoring(404));
    for (const { groupVersion } of group?.versions ?? []) {
      const resource = await this.resource({ ...parseApiVersion(groupVersion), kind: of.kind });
      if (resource) return resource;
    }
    return undefined;
  }

  /** Clears the cache. Call it when a discovered path answers 404, or when a CRD has changed. */
  forget(): void {
    this.#known.clear();
  }

  /** Lists every kind that the cluster serves now. */
  readonly catalogue = sharedCall(async (): Promise<Catalogue> => {
    const { groups } = await this.#get<{ groups: Group[] }>('/apis');
    const apiVersions = [
      'v1',
      ...groups.flatMap(({ versions }) => versions ?? []).map(({ groupVersion }) => groupVersion),
    ];
    const down: Catalogue['down'] = [];
    const read = (apiVersion: string): Promise<Resource[]> =>
      this.#read(apiVersion).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        down.push({ ...parseApiVersion(apiVersion), reason: error.message });
        return [];
      });
    // A group lists its preferred version first, and the last entry of a Map wins.
    const all = (await Promise.all(apiVersions.map(read))).flat().reverse();
    return { resources: [...new Map(all.map((each) => [`${each.group}/${each.kind}`, each])).values()], down };
  });

  #read(apiVersion: string): Promise<Resource[]> {
    return cached(this.#readers, apiVersion, () => sharedCall(() => this.#load(apiVersion)))();
  }

  async #load(apiVersion: string): Promise<Resource[]> {
    const at = parseApiVersion(apiVersion);
    const list = await this.#get<ResourceList>(apiPath(at)).catch((error: unknown) => {
      if (!(error instanceof ApiError) || error.code < 500) return ignoring(404)(error);
      throw new ApiError(error.code, {
        message: `APIService ${at.version}.${at.group} is unavailable (${error.message})`,
      });
    });
    const resources = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs }) => ({ ...at, kind, plural: name, namespaced, verbs: verbs ?? [] }));
    this.#known.set(apiVersion, resources);
    return resources;
  }

  #get<T>(path: string): Promise<T> {
    return this.transport.request<T>({ path, signal: sharedDeadline() });
  }
}
