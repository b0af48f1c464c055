import { isJsonObject, type Json } from '../../model/core/index.js';

const SECRET_NAME = /pass(?!ive|through)|pwd|secret|token|credential|private|auth$|key$|dsn$|connection_?string/i;
/** As in `existingSecret` and `secretName`, which only point at a secret. */
const POINTER_NAME = /^existing|(names?|refs?|pullsecrets|topologykey)$/i;
const SHORTEST = 4;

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
        visit(entry, !POINTER_NAME.test(name) && (secret || SECRET_NAME.test(name)));
      }
    } else if (typeof value === 'string' || typeof value === 'number') {
      const text = secret ? String(value) : passwordIn(String(value));
      if (text && text.length >= SHORTEST) found.add(text);
    }
  };
  visit(values, false);
  return [...found].flatMap(formsOf);
}

export const passwordIn = (address: string): string | undefined => /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(address)?.[1];

/** As templates and error messages write it: whole, quoted, in base64, and line by line. */
function formsOf(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  const forms = [text, JSON.stringify(text).slice(1, -1), Buffer.from(text).toString('base64'), ...lines];
  return [...new Set(forms)].filter((form) => form.length >= SHORTEST);
}

export function mask(text: string, secrets: string[]): string {
  const longestFirst = secrets.filter(Boolean).toSorted((a, b) => b.length - a.length);
  return longestFirst.reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
}
