import type { Connection } from '../api/connection.js';
import type { Catalogue, Resource } from '../api/discovery.js';
import { sharedDeadline } from '../api/shared-call.js';
import { kindName } from '../objects/object.js';

type Served = { resource: string; responseKind?: { kind: string }; scope: string; verbs?: string[] | null };
type Version = { version: string; freshness?: string; resources?: Served[] };
type Groups = { items?: { metadata: { name?: string }; versions?: Version[] }[] };

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';

/**
 * Lists the kinds that the cluster serves in two requests, however many groups there are. The answer may lag by a
 * moment. A server before Kubernetes 1.30 is asked group by group.
 */
export async function servedKinds(connection: Connection): Promise<Catalogue> {
  const read = (path: string): Promise<Groups> =>
    connection.transport.request<Groups>({ path, accept: AGGREGATED, signal: sharedDeadline() });
  const answers = await Promise.all(['/api', '/apis'].map(read));
  if (answers.some(({ items }) => !items)) return connection.discovery.catalogue();
  const resources = new Map<string, Resource>();
  const down: Catalogue['down'] = [];
  for (const { metadata, versions = [] } of answers.flatMap(({ items = [] }) => items)) {
    const group = metadata.name ?? '';
    for (const { version, freshness, resources: served = [] } of versions) {
      if (freshness === 'Stale') down.push({ group, version, reason: 'its API is unavailable' });
      for (const { resource: plural, responseKind, scope, verbs } of freshness === 'Stale' ? [] : served) {
        const kind = responseKind?.kind ?? '';
        const resource = { group, version, kind, plural, namespaced: scope === 'Namespaced', verbs: verbs ?? [] };
        // A group lists its preferred version first.
        if (kind && !resources.has(kindName(resource))) resources.set(kindName(resource), resource);
      }
    }
  }
  return { resources: [...resources.values()], down };
}
