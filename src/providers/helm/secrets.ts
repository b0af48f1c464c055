import { isJsonObject, isPointerName, isSecretName, type Json } from '../../model/core/index.js';
import { formsOf, SHORTEST_SECRET } from '../../support/index.js';

/**
 * The values that look secret: those under a name such as `password` or `token`, and passwords in addresses. Masking
 * every value would take the names of objects and finalizers out of the reasons that people need.
 */
export function secretValues(values: Json): string[] {
  const found = new Set<string>();
  const visit = (value: Json, secret: boolean): void => {
    if (Array.isArray(value)) {
      for (const entry of value) visit(entry, secret);
    } else if (isJsonObject(value)) {
      for (const [key, entry] of Object.entries(value)) {
        // In a list of environment variables, the name stands beside the value.
        const name = key === 'value' && typeof value.name === 'string' ? value.name : key;
        visit(entry, !isPointerName(name) && (secret || isSecretName(name)));
      }
    } else if (typeof value === 'string' || typeof value === 'number') {
      const text = secret ? String(value) : passwordIn(String(value));
      if (text && text.length >= SHORTEST_SECRET) found.add(text);
    }
  };
  visit(values, false);
  // Templates often encode a value in base64.
  return [...found].flatMap((text) => [...new Set(formsOf(text)), Buffer.from(text).toString('base64')]);
}

export const passwordIn = (address: string): string | undefined => /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(address)?.[1];
