import type { ExpandContext } from '../../model/input/index.js';
import type { Connection } from '../api/connection.js';
import type { Declared } from '../objects/declared.js';
import { isCrd, isNamespace, isService, mayServe, WEBHOOK_GROUP, WEBHOOK_KINDS } from '../objects/kinds.js';
import { objectKey, objectName, refOf } from '../objects/object.js';
import { callsOf } from './api-extensions.js';
import { Backends } from './backends.js';
import type { Ordering } from './ordering.js';
import { lastDeclared, type Recorded } from './recorded.js';
import { resourceNames } from './resource-names.js';
import { failsClosed, interceptedBy, patternsFor } from './webhook-rules.js';

/**
 * Delays the deletion of a Service, and of its workloads, that a webhook from outside the installation calls.
 * Controllers often register such webhooks themselves. The backend must stay until the orphans whose deletion the
 * webhook intercepts are gone. `orphans` are all in the connection's cluster.
 */
export async function linkLiveWebhooks(
  orphans: Recorded[],
  connection: Connection,
  context: ExpandContext,
  ordering: Ordering,
): Promise<void> {
  const services = new Map(orphans.filter(({ ref }) => isService(ref)).map((one) => [one.record.key, one]));
  const [first] = services.values();
  if (!first) return;
  const abandoned = new Set(
    orphans.filter(({ record }) => record.onOrphan === 'abandon').map(({ record }) => record.key),
  );
  const calls = (await liveConfigurations(connection, first.ref.cluster))
    .filter(({ key }) => abandoned.has(key) || !context.recorded.has(key))
    .flatMap((caller) => callsOf(caller).map((call) => ({ ...call, configuration: objectName(caller.ref) })))
    .filter(({ service }) => services.has(objectKey(service)));
  if (calls.length === 0) return;

  const relevant = orphans.filter(({ ref }) => mayServe(ref) || isCrd(ref));
  const objects = await lastDeclared(relevant, context);
  const [backends, resourceOf] = [new Backends(objects), resourceNames(objects)];
  const keysBehind = (service: Declared['ref']): string[] => [
    objectKey(service),
    ...backends.of(service).map(({ key }) => key),
  ];
  const serving = new Set(calls.flatMap(({ service }) => keysBehind(service)));
  for (const { service, caller, webhook = {}, configuration } of calls) {
    const effect = failsClosed(webhook) ? 'and rejects what it intercepts once that is gone' : 'which will be gone';
    ordering.notes.push(
      `${configuration} stays, since this installation does not manage it. Its ${caller} calls ` +
        `${objectName(service)}, ${effect}. Delete it unless its owner does`,
    );
    if (!failsClosed(webhook)) continue;
    // UPDATE counts too, because removing a finalizer is an update.
    const intercepted = interceptedBy(webhook, ['DELETE', 'UPDATE']);
    const why = `needs it to answer for ${caller} of ${configuration}`;
    const backend = keysBehind(service);
    for (const { record, ref } of orphans) {
      if (serving.has(record.key) || (isNamespace(ref) && ref.name === service.namespace)) continue;
      if (!patternsFor(ref, resourceOf).some((pattern) => intercepted.has(pattern))) continue;
      ordering.link(record.key, backend, { inferred: 'guess', only: 'delete', why });
    }
  }
}

async function liveConfigurations(connection: Connection, cluster: string): Promise<Declared[]> {
  const lists = WEBHOOK_KINDS.map(async (kind) => {
    const resource = await connection.discovery.resource({ group: WEBHOOK_GROUP, version: 'v1', kind });
    return (resource ? await connection.list(resource) : []).map((live): Declared => {
      const object = { ...live, apiVersion: `${WEBHOOK_GROUP}/v1`, kind };
      const ref = refOf({ cluster, object });
      return { key: objectKey(ref), ref, object, context: connection.context };
    });
  });
  return (await Promise.all(lists)).flat();
}
