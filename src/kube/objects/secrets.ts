import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import type { KubeObject } from './object.js';

export const isSecret = (object: KubeObject): boolean => object.kind === 'Secret' && object.apiVersion === 'v1';

export const entriesOf = (map: Json | undefined): [string, Json][] => (isJsonObject(map) ? Object.entries(map) : []);

const encode = (text: string): string => Buffer.from(text).toString('base64');

/** Returns a Secret's values, both plain and in base64, so that they can be masked. Empty for other kinds. */
export function secretsOf(object: KubeObject): string[] {
  if (!isSecret(object)) return [];
  const texts = (map: Json | undefined): string[] => entriesOf(map).map(([, value]) => String(value ?? ''));
  return [
    ...texts(object.data).flatMap((text) => [text, Buffer.from(text, 'base64').toString()]),
    ...texts(object.stringData).flatMap((text) => [text, encode(text)]),
  ].filter(Boolean);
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
