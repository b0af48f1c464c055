import { distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { formatPath, type Json, type JsonPath, type Problem, valueAt } from '../core/index.js';

/** Quotes a user's text for an error message, on one line and cut to 300 characters. */
export const quote = (text: PropertyKey): string => JSON.stringify(String(text).slice(0, 300));

// Comparing every misspelt name with every candidate would take quadratic time, so only the first ones are compared.
const MOST_CANDIDATES = 200;

/** Returns `; did you mean "x"?` for the closest candidate, or "" if none is close. */
export function didYouMean(word: PropertyKey, candidates: Iterable<string>): string {
  const typed = String(word).slice(0, 100).toLowerCase();
  let best: string | undefined;
  let least = Math.max(2, Math.floor(typed.length / 3)) + 1;
  let seen = 0;
  for (const candidate of candidates) {
    if (++seen > MOST_CANDIDATES) break;
    const edits = distance(typed, candidate.toLowerCase());
    if (edits < least && edits < typed.length) [best, least] = [candidate, edits];
  }
  return best === undefined ? '' : `; did you mean ${quote(best)}?`;
}

/**
 * Turns a zod error into problems. `at` is the path of `value` in the input. Values are never quoted: they may be
 * secret.
 */
export function schemaProblems(
  error: z.ZodError,
  { schema, value, at, subject }: { schema: z.ZodType; value: unknown; at: JsonPath; subject: string },
): Problem[] {
  return error.issues.flatMap(narrowed).flatMap((issue) => {
    const path = issue.path as JsonPath;
    const field = formatPath(path);
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((key) => ({
        message: `${subject}: unknown key ${quote(key)}${field && ` in ${field}`}${didYouMean(key, keysAt(schema, path))}`,
        at: [[...at, ...path, key]],
      }));
    }
    const isMissing = valueAt(value as Json, path) === undefined && issue.code !== 'custom';
    const fault = isMissing ? `${field || 'a value'} is missing` : `${field && `${field}: `}${explain(issue)}`;
    return { message: `${subject}: ${fault}`, at: [[...at, ...path]] };
  });
}

/**
 * For a failed union, returns the issues of the one alternative that matches the value's type, which are more specific.
 */
function narrowed(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const [fitting, ...others] = issue.errors.filter(
    (issues) => !issues.some(({ code, path }) => code === 'invalid_type' && path.length === 0),
  );
  if (!fitting || others.length > 0) return [issue];
  return fitting.flatMap((inner) => narrowed({ ...inner, path: [...issue.path, ...inner.path] }));
}

function explain(issue: z.core.$ZodIssue): string {
  const message = (issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined) ?? issue.message;
  const text = message.replace(/^Invalid (input|option): /, '').replace(/\b(record|object)\b/, 'map');
  return /^expected string, received (number|boolean)$/.test(text) ? `${text}; put it in quotes` : text;
}

interface Definition {
  shape?: Record<string, z.ZodType>;
  options?: z.ZodType[];
  innerType?: z.ZodType;
  in?: z.ZodType;
  element?: z.ZodType;
  valueType?: z.ZodType;
}

function keysAt(schema: z.ZodType | undefined, path: JsonPath): string[] {
  if (!schema) return [];
  const { shape, options, innerType, in: input, element, valueType } = schema.def as Definition;
  if (options) return options.flatMap((option) => keysAt(option, path));
  if (innerType ?? input) return keysAt(innerType ?? input, path);
  const [step, ...rest] = path;
  return step === undefined ? Object.keys(shape ?? {}) : keysAt(shape?.[step] ?? element ?? valueType, rest);
}
