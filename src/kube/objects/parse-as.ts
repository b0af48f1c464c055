import { JSON_SCHEMA, load } from 'js-yaml';
import type { z } from 'zod';

/** Parses YAML or JSON that another tool keeps in a text field. Returns undefined if it does not match `schema`. */
export function parseAs<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(load(text, { schema: JSON_SCHEMA }));
  } catch {
    return undefined;
  }
}
