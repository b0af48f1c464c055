import { isJsonObject, type Json, type JsonPath } from './json.js';

/** A copy of `root` with `value` at the path. Maps and lists on the way are made where they are missing. */
export function withValue(root: Json | undefined, [step, ...rest]: JsonPath, value: Json): Json {
  if (step === undefined) return value;
  if (typeof step === 'string' && !(Array.isArray(root) && /^\d{1,4}$/.test(step))) {
    const map = isJsonObject(root) ? root : {};
    return { ...map, [step]: withValue(map[step], rest, value) };
  }
  const list = Array.isArray(root) ? root : [];
  const target = Number(step);
  return Array.from({ length: Math.max(list.length, target + 1) }, (_, index) =>
    index === target ? withValue(list[index], rest, value) : (list[index] ?? null),
  );
}
