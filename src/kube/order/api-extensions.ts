import { type JsonObject, MultiMap } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { isApiService, isCrd, isNamespace, isWebhookConfiguration, podTemplateOf } from '../objects/kinds.js';
import type { GroupKind, ObjectRef } from '../objects/object.js';
import { annotationsOf, labelsOf, objectsAt, textAt } from '../objects/paths.js';
import { Backends, serviceIn } from './backends.js';
import { DEPENDS_ON } from './depends-on.js';
import type { Link, Ordering } from './ordering.js';
import type { ResourceOf } from './resource-names.js';
import { selects } from './selectors.js';
import { failsClosed, interceptedBy, patternsFor } from './webhook-rules.js';

/** A way in which an object makes the API server call a Service. */
interface Call {
  service: ObjectRef;
  /** What makes the call, for messages: for example "webhook validate.shop.test". */
  caller: string;
  webhook?: JsonObject;
}

export function callsOf({ ref, object }: Pick<InputObject, 'ref' | 'object'>): Call[] {
  const call = (config: JsonObject | undefined, caller: string, webhook?: JsonObject): Call[] => {
    const service = serviceIn(config, ref.cluster);
    return service ? [{ service, caller, webhook }] : [];
  };
  if (isWebhookConfiguration(ref)) {
    return objectsAt(object, 'webhooks').flatMap((webhook) =>
      call(objectsAt(webhook, 'clientConfig')[0], `webhook ${textAt(webhook, 'name')}`, webhook),
    );
  }
  if (isApiService(ref)) return call(objectsAt(object, 'spec')[0], 'its API');
  if (isCrd(ref)) return call(objectsAt(object, 'spec.conversion.webhook.clientConfig')[0], 'conversion');
  return [];
}

/**
 * Orders webhooks, APIServices and CRDs with conversion webhooks relative to their backends and to the objects whose
 * requests they intercept.
 */
export function linkApiExtensions(
  objects: InputObject[],
  orphans: InputObject[],
  resourceOf: ResourceOf,
  ordering: Ordering,
): void {
  const callers = objects.filter((declared) => callsOf(declared).length > 0);
  if (callers.length === 0) return;
  linkBackends(callers, objects, orphans, resourceOf, ordering);
  linkIntercepted(callers, objects, resourceOf, ordering);
  linkAggregatedApis(callers, objects, ordering);
}

function linkBackends(
  callers: InputObject[],
  objects: InputObject[],
  orphans: InputObject[],
  resourceOf: ResourceOf,
  ordering: Ordering,
): void {
  const declared = new Backends(objects);
  const withOrphans = new Backends([...orphans, ...objects]);
  const namespaces = new Map(
    objects.filter(({ ref }) => isNamespace(ref)).map(({ ref, object }) => [ref.name, labelsOf(object)]),
  );
  for (const caller of callers) {
    for (const { service, caller: what, webhook } of callsOf(caller)) {
      const { key } = caller;
      // An orphan is held only while no declared workload has taken its place behind the Service.
      const backends = declared.of(service).length > 0 ? declared.of(service) : withOrphans.of(service);
      const link: Link = { inferred: 'reference', why: `calls it through Service ${service.name} for ${what}` };
      // Many backends become ready only after they have written their certificate into the webhook configuration. So
      // the configuration waits for its backend only if it would otherwise reject the backend's creation.
      const namespaceLabels = {
        ...namespaces.get(service.namespace),
        'kubernetes.io/metadata.name': service.namespace,
      };
      const waits = webhook && backends.some((backend) => rejects(webhook, backend, namespaceLabels, resourceOf));
      const name = `the workloads behind Service ${service.namespace}/${service.name}`;
      ordering.linkToSet(key, name, waits ? link : { ...link, only: 'delete' }, () => backends.map((one) => one.key));
    }
  }
}

/** Whether the webhook, while it is not served, rejects the creation of this workload or of its Pods. */
function rejects(webhook: JsonObject, workload: InputObject, namespace: JsonObject, resourceOf: ResourceOf): boolean {
  if (!failsClosed(webhook) || !selects(webhook.namespaceSelector, namespace)) return false;
  const intercepted = interceptedBy(webhook, ['CREATE']);
  const meets = (kind: GroupKind, object: JsonObject): boolean =>
    patternsFor(kind, resourceOf).some((pattern) => intercepted.has(pattern)) &&
    selects(webhook.objectSelector, labelsOf(object));
  return meets(workload.ref, workload.object) || meets({ group: '', kind: 'Pod' }, podTemplateOf(workload) ?? {});
}

/**
 * Applies a fail-closed webhook after the objects that it would reject while its backend is down, and deletes it before
 * them.
 */
function linkIntercepted(
  callers: InputObject[],
  objects: InputObject[],
  resourceOf: ResourceOf,
  ordering: Ordering,
): void {
  const [all, readyAtOnce] = [new MultiMap<string>(), new MultiMap<string>()];
  for (const declared of objects) {
    if (isWebhookConfiguration(declared.ref)) continue;
    for (const pattern of patternsFor(declared.ref, resourceOf)) {
      all.add(pattern, declared.key);
      if (isReadyAtOnce(declared)) readyAtOnce.add(pattern, declared.key);
    }
  }
  const phases = [
    { only: 'apply', operation: 'CREATE', keys: readyAtOnce, why: 'would reject it until its backend runs' },
    { only: 'delete', operation: 'DELETE', keys: all, why: 'intercepts its deletion' },
  ] as const;
  for (const caller of callers) {
    for (const { webhook } of callsOf(caller)) {
      if (!webhook || !failsClosed(webhook)) continue;
      for (const { only, operation, keys, why } of phases) {
        for (const pattern of interceptedBy(webhook, [operation])) {
          ordering.linkToSet(caller.key, `all ${pattern}`, { inferred: 'guess', only, why }, () => keys.at(pattern));
        }
      }
    }
  }
}

/** Whether the object becomes ready without waiting for a Pod. A Pod might be waiting for the webhook. */
const isReadyAtOnce = (declared: InputObject): boolean =>
  !podTemplateOf(declared) &&
  declared.ref.kind !== 'PersistentVolumeClaim' &&
  !isApiService(declared.ref) &&
  !(DEPENDS_ON in annotationsOf(declared.object));

function linkAggregatedApis(callers: InputObject[], objects: InputObject[], ordering: Ordering): void {
  const blocks: Link = {
    inferred: 'guess',
    only: 'delete',
    why: 'would block the deletion of every Namespace while unavailable',
  };
  const serving = new Map<string, string>();
  for (const { key, ref, object } of callers) {
    if (!isApiService(ref)) continue;
    serving.set(`${textAt(object, 'spec.group')}/${textAt(object, 'spec.version')}`, key);
    ordering.linkToSet(key, 'all Namespaces', blocks, () =>
      objects.filter(({ ref }) => isNamespace(ref)).map((one) => one.key),
    );
  }
  for (const { key, object } of objects) {
    const apiService = serving.get(textAt(object, 'apiVersion'));
    if (apiService) ordering.link(key, [apiService], { inferred: 'reference', why: 'is served by it' });
  }
}
