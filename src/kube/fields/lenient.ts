import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import type { KubeObject } from '../objects/object.js';

// `kubectl apply` accepts some manifests that a server-side apply refuses. These functions rewrite such a manifest to
// one that means the same.

type Merge = (earlier: JsonObject, later: JsonObject) => JsonObject | undefined;

const laterWins: Merge = (_, later) => later;

/** By the name of a list in a Pod's spec: what identifies an entry, and how two such entries become one. */
const LISTS = new Map<string, { key(entry: JsonObject): Json | undefined; merge: Merge }>([
  ['env', { key: ({ name }) => name, merge: laterVariable }],
  ['imagePullSecrets', { key: ({ name }) => name, merge: laterWins }],
  ['hostAliases', { key: ({ ip }) => ip, merge: bothHostnames }],
  [
    'ports',
    { key: ({ containerPort, protocol = 'TCP' }) => containerPort && `${containerPort}/${protocol}`, merge: samePort },
  ],
]);

/** The later value wins, and may use the earlier one, as in `$(PATH):/opt`. */
function laterVariable(earlier: JsonObject, later: JsonObject): JsonObject | undefined {
  const [reference, { value }] = [`$(${later.name})`, later];
  if (typeof value !== 'string' || !value.includes(reference)) return later;
  return earlier.valueFrom ? undefined : { ...later, value: value.split(reference).join(String(earlier.value ?? '')) };
}

function bothHostnames(earlier: JsonObject, later: JsonObject): JsonObject {
  return { ...later, hostnames: [...new Set([earlier.hostnames ?? [], later.hostnames ?? []].flat())] };
}

/** Two names for one port cannot be merged, since a Service or a probe may use either. */
function samePort(earlier: JsonObject, later: JsonObject): JsonObject | undefined {
  return isDeepStrictEqual({ ...earlier, ...later }, { ...later, ...earlier }) ? { ...earlier, ...later } : undefined;
}

/** Merges the repeated entries of the lists in the object's Pod spec. Entries that cannot be merged stay. */
export const withoutDuplicates = (object: KubeObject): KubeObject => deduplicate(object, '') as KubeObject;

function deduplicate(value: Json, field: string): Json {
  if (isJsonObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, deduplicate(child, key)]));
  }
  if (!Array.isArray(value)) return value;
  const list = LISTS.get(field);
  if (!list || !value.every(isJsonObject)) return value.map((entry) => deduplicate(entry, ''));
  const merged = new Map<unknown, JsonObject>();
  for (const entry of value) {
    const key = list.key(entry) ?? entry;
    const earlier = merged.get(key);
    const one = earlier ? list.merge(earlier, entry) : entry;
    // The merged entry takes the later place, after every variable that its value may use.
    if (one) merged.delete(key);
    merged.set(one ? key : entry, one ?? entry);
  }
  return [...merged.values()];
}

/** Leaves out every field whose value is null, which to `kubectl apply` means "not set". */
export const withoutNulls = (object: KubeObject): KubeObject =>
  JSON.parse(JSON.stringify(object, (_, value) => value ?? undefined));

/** The paths in the server's refusal of unknown fields, such as `.spec.containers[name="a"].colour`. */
export const unknownFieldsIn = (refusal: string): string[] =>
  [...refusal.matchAll(/(?:: |^ +)(\.\S.*?): field not declared in schema/gm)].map((match) => match[1] as string);

const LIST_ENTRY = /^\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]/;

/** Leaves out an unknown field. What one entry of a list must not have, none may. */
export function withoutUnknown(value: Json, path: string): Json {
  if (Array.isArray(value)) return value.map((entry) => withoutUnknown(entry, path.replace(LIST_ENTRY, '')));
  if (!isJsonObject(value)) return value;
  // A name may have dots, so the path is matched against the names that are there.
  const kept = Object.entries(value).filter(([name]) => path !== `.${name}`);
  return Object.fromEntries(
    kept.map(([name, child]) => [
      name,
      path.startsWith(`.${name}`) ? withoutUnknown(child, path.slice(name.length + 1)) : child,
    ]),
  );
}
