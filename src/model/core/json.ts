export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** The steps from the root of a JSON value to one of its parts. */
export type JsonPath = (string | number)[];

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: Json | undefined, path: JsonPath): Json | undefined {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as JsonObject)[step];
  }
  return value;
}

/** PostgreSQL refuses NUL in text, and both databases store every lone surrogate as the same character. */
export const isStorable = (text: string): boolean => !/[\0\p{Cs}]/u.test(text);
