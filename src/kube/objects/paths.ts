import { cached, isJsonObject, type Json, type JsonObject, type JsonPath, parsePath } from '../../model/core/index.js';

// Order is inferred before any server has validated an object, so a field of the wrong shape reads as absent.

/** The values at a path such as `spec.ports.name`. A list, on the way or at the end, stands for each of its entries. */
function valuesAt(root: Json | undefined, path: string): Json[] {
  const found: Json[] = [];
  collect(root, stepsOf(path), 0, found);
  return found;
}

function collect(value: Json | undefined, steps: JsonPath, depth: number, found: Json[]): void {
  const step = steps[depth];
  if (Array.isArray(value)) for (const entry of value) collect(entry, steps, depth, found);
  else if (step === undefined) found.push(value ?? null);
  else if (isJsonObject(value)) collect(value[step], steps, depth + 1, found);
}

/** A cache of parsed paths. Parsing them for each object would take much of the time of inference. */
const splitPaths = new Map<string, JsonPath>();

const stepsOf = (path: string): JsonPath => cached(splitPaths, path, () => parsePath(path) as JsonPath);

export const objectsAt = (root: Json | undefined, path: string): JsonObject[] =>
  valuesAt(root, path).filter(isJsonObject);

export const textsAt = (root: Json | undefined, path: string): string[] =>
  valuesAt(root, path).filter((value) => typeof value === 'string');

/** Returns the first string at a dotted path, or '' if there is none. */
export const textAt = (root: Json | undefined, path: string): string => textsAt(root, path)[0] ?? '';

function metadataMap(object: JsonObject, field: string): JsonObject {
  const map = isJsonObject(object.metadata) ? object.metadata[field] : undefined;
  return isJsonObject(map) ? map : {};
}

export const labelsOf = (object: JsonObject): JsonObject => metadataMap(object, 'labels');

export const annotationsOf = (object: JsonObject): JsonObject => metadataMap(object, 'annotations');

/** The annotations named `key` or `key.<suffix>`, which is how kapp gives one key several values. */
export function suffixedAnnotations(object: JsonObject, key: string): [key: string, value: string][] {
  return Object.entries(annotationsOf(object))
    .filter(([name]) => name === key || name.startsWith(`${key}.`))
    .map(([name, value]) => [name, String(value)]);
}
