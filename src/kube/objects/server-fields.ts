import type { KubeObject } from './object.js';

/** Metadata that the server sets. Manifests saved from a cluster contain it, and an apply that sends it is refused. */
const SERVER_FIELDS = new Set([
  'uid',
  'resourceVersion',
  'generation',
  'managedFields',
  'selfLink',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
]);

export function withoutServerFields(object: KubeObject): KubeObject {
  const fields = Object.entries(object.metadata).filter(
    ([field, value]) => !SERVER_FIELDS.has(field) && value !== null,
  );
  return { ...object, metadata: Object.fromEntries(fields) as KubeObject['metadata'] };
}
