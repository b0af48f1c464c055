import { isJsonObject, type Json, type JsonObject, parsePointer } from '../../model/core/index.js';
import type { KubeObject } from '../objects/object.js';

// In a field's pointer, the step `*` stands for every entry of a list or map.

/**
 * Returns the object with these fields as the live object has them, so that applying it leaves them as they are. A list
 * entry that the live object lacks is new, and stays as it is declared.
 */
export function withLiveFields(object: KubeObject, live: KubeObject, pointers: string[]): KubeObject {
  return pointers.reduce<Json>(
    (rest, pointer) => copy(rest, live, parsePointer(pointer)) ?? rest,
    object,
  ) as KubeObject;
}

function copy(declared: Json | undefined, live: Json | undefined, [step, ...rest]: string[]): Json | undefined {
  if (step === undefined) return live;
  if (Array.isArray(declared)) {
    return declared.map((entry, index) => {
      const twin = step === '*' || step === String(index) ? twinOf(entry, index, live) : undefined;
      return twin === undefined ? entry : (copy(entry, twin, rest) ?? entry);
    });
  }
  if (declared != null && !isJsonObject(declared)) return declared;
  const [own, theirs] = [
    new Map(Object.entries(declared ?? {})),
    new Map(isJsonObject(live) ? Object.entries(live) : []),
  ];
  for (const key of step === '*' ? new Set([...own.keys(), ...theirs.keys()]) : [step]) {
    const value = copy(own.get(key), theirs.get(key), rest);
    if (value === undefined) own.delete(key);
    else own.set(key, value);
  }
  return own.size > 0 || declared ? (Object.fromEntries(own) as JsonObject) : declared;
}

/** The live entry that corresponds to a declared one. Entries with a name are matched by it, since their order may differ. */
function twinOf(entry: Json, index: number, live: Json | undefined): Json | undefined {
  if (!Array.isArray(live)) return undefined;
  if (!isJsonObject(entry) || entry.name === undefined) return live[index];
  return live.find((other) => isJsonObject(other) && other.name === entry.name);
}
