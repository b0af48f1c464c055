import type { Json } from '../../model/core/index.js';
import { parseDocuments } from '../../support/yaml/index.js';

/** Stands for a value that the input does not determine. It is an error only if a template needs the value. */
export class Unknown {
  /** `why` says what is missing and what to pass. */
  constructor(readonly why: string) {}
}

export type Value = Json | Unknown;

/** Parses YAML. Text that is none, such as a password that starts with `@`, stays text. */
export function parsedOrText(text: string): Json {
  try {
    return parseDocuments(text)[0] ?? text;
  } catch {
    return text;
  }
}
