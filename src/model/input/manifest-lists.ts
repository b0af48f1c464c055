import { isJsonObject, type Json, type JsonPath } from '../core/index.js';

/** Returns the items of a List kind, or else the manifest itself. `at` is each object's path within the manifest. */
export function objectsIn(manifest: Json, at: JsonPath = []): { object: Json; at: JsonPath }[] {
  if (!isJsonObject(manifest)) return [{ object: manifest, at }];
  const { apiVersion, kind, items } = manifest;
  const isList = typeof kind === 'string' && kind.endsWith('List') && (items === null || Array.isArray(items));
  if (!isList) return [{ object: manifest, at }];
  return (items ?? []).flatMap((item, index) => {
    // The API server omits `apiVersion` and `kind` from the items of a typed list, such as a PodList.
    const isBare = isJsonObject(item) && !item.kind && !item.apiVersion && kind !== 'List' && apiVersion !== undefined;
    const object = isBare ? { ...item, apiVersion, kind: kind.slice(0, -'List'.length) } : item;
    return objectsIn(object, [...at, 'items', index]);
  });
}
