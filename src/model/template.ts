import { type Json, type JsonObject, type JsonPath, valueAt } from './json.js';
import { LIMITS } from './limits.js';
import { formatPath, parsePath } from './path-syntax.js';

// Each pair of dollar signs before the braces stands for one, so `$${{` is the text `${{`. Other tools' `${{ }}`
// do not match, and stay as they are.
const PLACEHOLDER = /(?<!\$)(\$+)(\{\{\s*(parameters|imports)([.[][^{}]*)\}\})/g;
const TO_STRING = /\|\s*string$/;

export interface Placeholder {
  source: 'parameters' | 'imports';
  /** Starts with the name of the parameter or import. Undefined where it is malformed. */
  path: JsonPath | undefined;
  text: string;
}

/** A resolver's answer for a placeholder that is filled in later. */
export const LATER = Symbol('later');

export interface Substitution {
  /** `at` is the place of the string within the value. Copy it to keep it. */
  resolve(placeholder: Placeholder, at: JsonPath): Json | typeof LATER;
  /** The result will be substituted again, so whatever only looks like a placeholder is escaped in it. */
  again?: boolean;
}

export class NestingError extends Error {
  override name = 'NestingError';
}

/** Fills the placeholders in strings and keys, and never those in what it filled in. Unchanged parts are shared. */
export function substitute(value: Json, substitution: Substitution): Json {
  return mapStrings(value, [], (text, at) => (text.includes('${{') ? fill(text, at, substitution) : text));
}

/** An import that has no value gives the empty string. Throws where a path leads nowhere in an import's value. */
export function substituteImports(spec: Json, values: Record<string, Json>): Json {
  return substitute(spec, {
    resolve({ source, path, text }) {
      if (source !== 'imports' || !path) return text;
      if (valueAt(values, path.slice(0, 1)) === undefined) return '';
      const value = valueAt(values, path);
      if (value === undefined) throw new Error(`the import ${path[0]} has no ${formatPath(path.slice(1))}`);
      return value;
    },
  });
}

export function importsUsedIn(value: Json): string[] {
  const names = new Set<string>();
  substitute(value, {
    resolve({ source, path }) {
      if (source === 'imports' && path) names.add(String(path[0]));
      return LATER;
    },
  });
  return [...names];
}

/** The value that substitution turns into this one. */
export const escapePlaceholders = (value: Json): Json => mapStrings(value, [], escapeText);

const escapeText = (text: string): string => (text.includes('${{') ? text.replace(PLACEHOLDER, '$1$1$2') : text);

const asText = (value: Json): string => (typeof value === 'string' ? value : JSON.stringify(value));

function fill(text: string, at: JsonPath, { resolve, again }: Substitution): Json {
  let result = '';
  let literal = '';
  let end = 0;
  for (const match of text.matchAll(PLACEHOLDER)) {
    const [whole, dollars = '', braces = '', source, rest = ''] = match;
    literal += text.slice(end, match.index) + dollars.slice(0, Math.floor(dollars.length / 2));
    end = match.index + whole.length;
    if (dollars.length % 2 === 0) {
      literal += braces;
      continue;
    }
    const expression = rest.trimEnd();
    const path = parsePath(expression.replace(TO_STRING, '').trimEnd());
    const placeholder = { source, path: path?.length ? path : undefined, text: `$${braces}` } as Placeholder;
    const value = resolve(placeholder, at);
    if (value === LATER) {
      result += escapeText(literal).replace(/(?<!\$)\$+$/, '$&$&') + placeholder.text;
      literal = '';
    } else if (placeholder.text === text && !TO_STRING.test(expression)) {
      return again ? escapePlaceholders(value) : value;
    } else {
      literal += value === null ? '' : asText(value);
    }
  }
  literal += text.slice(end);
  return result + (again ? escapeText(literal) : literal);
}

function mapStrings(value: Json, at: JsonPath, change: (text: string, at: JsonPath) => Json): Json {
  if (typeof value === 'string') return change(value, at);
  if (typeof value !== 'object' || value === null) return value;
  if (at.length >= LIMITS.nesting) throw new NestingError(`lists and maps are nested over ${LIMITS.nesting} deep`);
  const depth = at.length;
  if (Array.isArray(value)) {
    let list: Json[] | undefined;
    for (let index = 0; index < value.length; index++) {
      at[depth] = index;
      const entry = mapStrings(value[index] as Json, at, change);
      if (entry === value[index]) continue;
      list ??= [...value];
      list[index] = entry;
    }
    if (value.length > 0) at.pop();
    return list ?? value;
  }
  const keys = Object.keys(value);
  let entries: [string, Json][] | undefined;
  for (const [index, key] of keys.entries()) {
    at[depth] = key;
    const newKey = asText(change(key, at));
    const entry = mapStrings(value[key] as Json, at, change);
    if (newKey === key && entry === value[key]) continue;
    entries ??= Object.entries(value);
    entries[index] = [newKey, entry];
  }
  if (keys.length > 0) at.pop();
  return entries ? (Object.fromEntries(entries) as JsonObject) : value;
}
