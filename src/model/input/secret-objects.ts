// Kubernetes Secrets, wherever they stand: in a manifest, or in an item's output.
import { isJsonObject, type Json, type JsonPath, stringsIn } from '../core/index.js';

/** Whether an export's path, such as `Secret.login.data.password`, gives values of a Secret. */
export const leadsToSecret = ([kind, , field = 'data']: JsonPath): boolean => kind === 'Secret' && field === 'data';

/** The values of all Secrets in `value`, both plain and in base64, so that they can be masked. */
export function secretValuesIn(value: Json | undefined): string[] {
  if (typeof value !== 'object' || value === null) return [];
  if (!isJsonObject(value) || value.kind !== 'Secret' || value.apiVersion !== 'v1') {
    return Object.values(value).flatMap(secretValuesIn);
  }
  return [
    ...stringsIn(value.data).flatMap((text) => [text, Buffer.from(text, 'base64').toString()]),
    ...stringsIn(value.stringData).flatMap((text) => [text, Buffer.from(text).toString('base64')]),
  ].filter(Boolean);
}
