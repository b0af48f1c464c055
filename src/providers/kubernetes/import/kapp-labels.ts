import { type InputObject, type KubeObject, objectsAt } from '../../../kube/index.js';
import { isJsonObject, type JsonObject } from '../../../model/core/index.js';
import type { ExpandContext } from '../../../model/input/index.js';

// kapp adds its labels to immutable parts of a workload, such as the selector. An apply without those labels would be
// refused, so an imported workload keeps them for as long as it is in the inventory.

/** Where kapp puts labels: the path of a part of the workload, and the fields from that part to its labels. */
const PLACES: [path: string, fields: string[]][] = [
  ['spec.selector', ['matchLabels']],
  ['spec.template', ['metadata', 'labels']],
  ['spec.volumeClaimTemplates', ['metadata', 'labels']],
];

/** Returns kapp's labels on a live workload, by path, for the record's facts. Returns undefined if it has none. */
export function kappLabelFacts(live: KubeObject): JsonObject | undefined {
  if (!live.apiVersion.startsWith('apps/')) return undefined;
  const found = PLACES.flatMap(([path, fields]) => {
    const [labels = {}] = objectsAt(live, [path, ...fields].join('.'));
    const own = Object.entries(labels).filter(([key]) => key.startsWith('kapp.k14s.io/'));
    return own.length > 0 ? [[path, Object.fromEntries(own)]] : [];
  });
  return found.length > 0 ? { kappLabels: Object.fromEntries(found) } : undefined;
}

/**
 * Adds the labels that were recorded when the object was imported from kapp. Other objects are returned as they are.
 */
export function withKappLabels(declared: InputObject, context: ExpandContext): InputObject {
  const kappLabels = context.recorded.get(declared.key)?.facts?.kappLabels;
  if (!isJsonObject(kappLabels)) return declared;
  const object = structuredClone(declared.object);
  for (const [path, fields] of PLACES) {
    for (const holder of kappLabels[path] ? objectsAt(object, path) : []) {
      Object.assign(fields.reduce(childOf, holder), kappLabels[path]);
    }
  }
  return { ...declared, object, facts: { ...declared.facts, kappLabels } };
}

function childOf(parent: JsonObject, field: string): JsonObject {
  const child = isJsonObject(parent[field]) ? parent[field] : {};
  parent[field] = child;
  return child;
}
