import {
  formatPath,
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonPath,
  parsePath,
  valueAt,
  withValue,
} from '../core/index.js';
import { type Budget, BudgetError } from './budget.js';
import { didYouMean, quote } from './schema-problems.js';
import {
  mayHavePlaceholder,
  NestingError,
  type Placeholder,
  SecretParameter,
  type Substitution,
  secretName,
  secretsUsedIn,
  substitute,
} from './template.js';

/** Reports a problem. `at` is relative to the value that is being validated. */
export type Complain = (fault: string, at: JsonPath) => void;

/** Returns the defaults overridden by `given`. A dotted key, such as `db.port`, overrides one field of a default. */
export function overrideParameters(defaults: JsonObject, given: JsonObject, complain: Complain): JsonObject {
  let parameters = defaults;
  for (const [key, value] of Object.entries(given)) {
    const path = Object.hasOwn(defaults, key) ? [key] : (parsePath(key) ?? [key]);
    const fallback = path.length > 0 ? valueAt(parameters, path) : undefined;
    if (fallback === undefined) {
      complain(unknownParameter(defaults, path), [key]);
      continue;
    }
    const converted = typeof value === 'string' ? convert(value, fallback) : value;
    if (converted !== undefined) parameters = withValue(parameters, path, converted) as JsonObject;
    else complain(`the parameter ${quote(key)} takes ${EXPECTED[typeOf(fallback)]}, as its default does`, [key]);
  }
  for (const [key, value] of Object.entries(defaults)) {
    if (Object.hasOwn(given, key) || !mayHavePlaceholder(value)) continue;
    const secret = SecretParameter.of(value);
    if (secret) parameters = { ...parameters, [key]: secret as unknown as Json };
    // A default is never substituted, so the placeholder itself would be used as the password.
    else if (secretsUsedIn(JSON.stringify(value)).length > 0) {
      complain(`the default of ${quote(key)} has a secret inside it; give the secret a parameter of its own`, [key]);
    }
  }
  return parameters;
}

/** Splits the parameters that are written for a sub-installation into those that stand for a secret, and the rest. */
export function splitSecrets(written: JsonObject, outer: JsonObject): { secrets: JsonObject; rest: JsonObject } {
  const secretIn = (value: Json): unknown => {
    const [, name = ''] = (typeof value === 'string' && /^\$\{\{\s*parameters\.([\w-]+)\s*\}\}$/.exec(value)) || [];
    return outer[name] instanceof SecretParameter ? outer[name] : SecretParameter.of(value);
  };
  const entries = Object.entries(written).map(([key, value]) => ({ key, value, secret: secretIn(value) }));
  return {
    secrets: Object.fromEntries(entries.flatMap(({ key, secret }) => (secret ? [[key, secret as Json]] : []))),
    rest: Object.fromEntries(entries.flatMap(({ key, value, secret }) => (secret ? [] : [[key, value]]))),
  };
}

const EXPECTED: Record<string, string> = {
  boolean: 'true or false',
  number: 'a number',
  list: 'a list in JSON',
  object: 'a map in JSON',
};

const typeOf = (value: Json): string => (Array.isArray(value) ? 'list' : value === null ? 'null' : typeof value);

/** Converts text from the command line to the type of the parameter's default. Returns undefined if it does not fit. */
function convert(text: string, fallback: Json): Json | undefined {
  if (typeof fallback === 'string' || fallback === null) return text;
  try {
    const value: Json = JSON.parse(typeof fallback === 'boolean' ? text.toLowerCase() : text);
    return typeOf(value) === typeOf(fallback) && (typeof value !== 'number' || Number.isFinite(value))
      ? value
      : undefined;
  } catch {
    return undefined;
  }
}

function unknownParameter(parameters: JsonObject, path: JsonPath): string {
  const parent = valueAt(parameters, path.slice(0, -1));
  const hint = didYouMean(path.at(-1) ?? '', isJsonObject(parent) ? Object.keys(parent) : []);
  return `unknown parameter ${quote(formatPath(path))}${hint || '; give it a default under "parameters"'}`;
}

/** Evaluates an item's `when`. Reports a problem and returns undefined if the parameter is unknown or is no boolean. */
export function isSwitchedOn(when: Json | undefined, parameters: JsonObject, complain: Complain): boolean | undefined {
  if (typeof when !== 'string') return when !== false;
  const isNegated = when.startsWith('not ');
  const name = isNegated ? when.slice('not '.length) : when;
  const path = Object.hasOwn(parameters, name) ? [name] : (parsePath(name) ?? [name]);
  const value = name === 'true' || name === 'false' ? name : valueAt(parameters, path);
  if (value === true || value === 'true') return !isNegated;
  if (value === false || value === 'false') return isNegated;
  // Guessing "off" here would delete the item.
  const fault = value === undefined ? unknownParameter(parameters, path) : `${quote(name)} is neither true nor false`;
  complain(`when: ${fault}`, ['when']);
  return undefined;
}

/** How `substituteParameters` treats `${{ imports.x }}` and `${{ secrets.x }}`. */
export interface ImportHandling extends Pick<Substitution, 'again'> {
  resolve(path: JsonPath, at: JsonPath): ReturnType<Substitution['resolve']>;
  resolveSecret(name: string, at: JsonPath): ReturnType<Substitution['resolve']>;
}

/**
 * Fills in `${{ parameters.x }}`. A bad placeholder is reported and left as text. Without `imports`, an import or a
 * secret is an error.
 */
export function substituteParameters(
  value: Json,
  parameters: JsonObject,
  complain: Complain,
  imports?: ImportHandling,
  budget?: Budget,
): Json {
  if (!mayHavePlaceholder(value)) return value;
  const resolve = ({ source, path, text }: Placeholder, at: JsonPath): ReturnType<Substitution['resolve']> => {
    if (path && source === 'imports' && imports) return imports.resolve(path, at);
    const secret = source === 'secrets' ? secretName(path) : undefined;
    if (secret && imports) return imports.resolveSecret(secret, at);
    const found = path && source === 'parameters' ? valueAt(parameters, path) : undefined;
    if (found instanceof SecretParameter) {
      if (imports) imports.resolveSecret(found.name, at);
      else complain(`secrets are invalid in ${formatPath(at) || 'this place'}, which must be known when planning`, at);
      return imports ? found : text;
    }
    if (found !== undefined) return found;
    if (!path || (source === 'secrets' && !secret))
      complain(`a placeholder is malformed; write it as \${{ ${source}.name }}`, at);
    else if (source === 'parameters') complain(unknownParameter(parameters, path), at);
    else complain(`${source} are invalid in ${formatPath(at) || 'this place'}, which must be known when planning`, at);
    return text;
  };
  try {
    return substitute(value, { resolve, again: imports?.again, budget });
  } catch (error) {
    if (!(error instanceof NestingError || error instanceof BudgetError)) throw error;
    complain(error.message, []);
    // A shared budget that is used up would fail every further item too.
    if (budget && error instanceof BudgetError) throw Object.assign(error, { isReported: true });
    return {};
  }
}
