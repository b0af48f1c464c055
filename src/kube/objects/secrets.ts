import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import { secretValuesIn } from '../../model/input/index.js';
import type { KubeObject } from './object.js';

export const isSecret = (object: KubeObject): boolean => object.kind === 'Secret' && object.apiVersion === 'v1';

export const entriesOf = (map: Json | undefined): [string, Json][] => (isJsonObject(map) ? Object.entries(map) : []);

const encode = (text: string): string => Buffer.from(text).toString('base64');

/** Returns a Secret's values, both plain and in base64, so that they can be masked. Empty for other kinds. */
export const secretsOf = (object: KubeObject): string[] => (isSecret(object) ? secretValuesIn(object) : []);

const BASE64 = /^[A-Za-z0-9+/\r\n]*(=[\r\n]*){0,2}$/;

/** Says what is wrong with a Secret's values, without them. The server would quote them, in forms that no mask matches. */
export function whyMalformed(object: KubeObject): string | undefined {
  for (const field of isSecret(object) ? ['data', 'stringData'] : []) {
    if (!isJsonObject(object[field] ?? {})) return `its ${field} must be a map of names and texts`;
    for (const [key, value] of entriesOf(object[field])) {
      if (typeof (value ?? '') !== 'string')
        return `the value of ${JSON.stringify(key)} must be text; put it in quotes`;
      if (field === 'data' && !BASE64.test(String(value ?? ''))) {
        return `the value of ${JSON.stringify(key)} is not base64; encode it, or put it under stringData`;
      }
    }
  }
  return undefined;
}

/**
 * Moves a Secret's `stringData` into `data`. Server-side apply does not track `stringData`, so it would neither remove
 * a dropped key nor show a changed one.
 */
export function withoutStringData(object: KubeObject): KubeObject {
  if (!isSecret(object) || !isJsonObject(object.stringData)) return object;
  const { stringData, ...rest } = object;
  const encoded = entriesOf(stringData).map(([key, value]) => [key, typeof value === 'string' ? encode(value) : value]);
  return { ...rest, data: Object.fromEntries([...entriesOf(object.data), ...encoded]) as JsonObject };
}
