import * as z from 'zod';
import {
  formatBytes,
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonPath,
  LIMITS,
  type Problem,
  parsePath,
  TOO_MANY_ITEMS,
} from '../core/index.js';
import type { Budget } from './budget.js';
import { type ItemFields, itemFieldsSchema, SUB_INSTALLATION, subInstallationSchema } from './installation.js';
import { type Complain, isSwitchedOn, overrideParameters, splitSecrets, substituteParameters } from './parameters.js';
import { didYouMean, quote, schemaProblems } from './schema-problems.js';

/** An item that is switched on. Its spec is still as the file has it. */
export interface WrittenItem {
  path: string;
  at: JsonPath;
  fields: ItemFields;
  type: string;
  spec: Json;
  children?: Level;
}

/** The items of one installation or sub-installation. */
export interface Level {
  parameters: JsonObject;
  context?: string;
  items: WrittenItem[];
  exports: Map<string, Export>;
}

export interface Export {
  /** The path of the item, at this level, that exports the value. */
  by: string;
  at: JsonPath;
  /**
   * Where the value comes from. `off`: that item is switched off. `faulty`: it is invalid, which was reported already.
   */
  source: { item: string; path: JsonPath } | 'off' | 'faulty';
}

/** What `declareLevel` collects about the items of all levels, for `linkLevel` to use. */
export interface ItemIndex {
  types: string[];
  problems: Problem[];
  /** For each item path, where the item is in the input. Includes items that are switched off. */
  places: Map<string, JsonPath>;
  /** The paths of items that are switched off or invalid. A dependency on one of them is dropped without an error. */
  off: Set<string>;
  budget: Budget;
  innerParameters: JsonObject[];
}

export class LimitError extends Error {
  override name = 'LimitError';
}

/**
 * Appends steps to a path. Unlike a spread, it allocates no spare capacity, which matters with one path for each edge.
 */
export const below = (at: JsonPath, ...steps: JsonPath): JsonPath => at.toSpliced(at.length, 0, ...steps);

export const subjectOf = (path: string): string => `item ${quote(path)}`;

// One text can have a million bad placeholders, and a problem for each would fill the worker's memory.
const MOST_COMPLAINTS = 100;

export function complainer(problems: Problem[], path: string, base: JsonPath): Complain {
  let count = 0;
  return (fault, at) => {
    if (++count > MOST_COMPLAINTS + 1) return;
    const shown = count > MOST_COMPLAINTS ? 'has more problems, which are not listed' : fault;
    problems.push({ message: `${subjectOf(path)}: ${shown}`, at: [[...base, ...at]] });
  };
}

/** Reports the fields that `schema` rejects and returns the valid ones, so that validation can go on and find more. */
export function parseLeniently<Schema extends z.ZodObject>(
  schema: Schema,
  value: JsonObject,
  report: (error: z.ZodError) => void,
): Partial<z.infer<Schema>> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  report(result.error);
  const faulty = new Set(result.error.issues.map(({ path }) => path[0]));
  const sound = Object.entries(value).filter(([key]) => Object.hasOwn(schema.shape, key) && !faulty.has(key));
  return Object.fromEntries(sound) as Partial<z.infer<Schema>>;
}

interface Position {
  /** The parent's path with a trailing slash, or "" at the top level. */
  prefix: string;
  at: JsonPath;
  depth: number;
}

/** The first step of `flatten`: validates the items' common fields, applies `when` and collects the exports. */
export function declareLevel(items: unknown[], parameters: JsonObject, position: Position, known: ItemIndex): Level {
  const level: Level = { parameters, items: [], exports: new Map() };
  for (const [index, item] of items.entries()) declareItem(item, index, level, position, known);
  return level;
}

const compiledFieldsSchema = z.compile(itemFieldsSchema);
const FIELD_NAMES = new Set(Object.keys(itemFieldsSchema.shape));

function declareItem(item: unknown, index: number, level: Level, position: Position, known: ItemIndex): void {
  const { problems, places } = known;
  const at = below(position.at, index);
  if (!isJsonObject(item)) {
    problems.push({ message: `item ${position.prefix}#${index + 1}: expected a map with a name and a type`, at: [at] });
    return;
  }
  const written: JsonObject = {};
  const otherKeys: string[] = [];
  for (const key of Object.keys(item)) {
    if (FIELD_NAMES.has(key)) written[key] = item[key] as Json;
    else otherKeys.push(key);
  }
  const label = position.prefix + (typeof item.name === 'string' ? item.name : `#${index + 1}`);
  const complain = complainer(problems, label, at);
  const value = substituteParameters(written, level.parameters, complain, undefined, known.budget) as JsonObject;
  const fields = parseLeniently(compiledFieldsSchema, value, (error) => {
    const place = { schema: itemFieldsSchema, value, at, subject: subjectOf(label) };
    for (const problem of schemaProblems(error, place)) problems.push(problem);
  });
  const type = typeAmong(otherKeys, known.types, complain);
  if (fields.name === undefined) return;

  const path = position.prefix + fields.name;
  const first = places.get(path);
  if (first) {
    problems.push({ message: `${subjectOf(path)}: duplicate name; rename or remove one of the two`, at: [first, at] });
    return;
  }
  places.set(path, at);
  if (places.size > LIMITS.items) {
    throw new LimitError(TOO_MANY_ITEMS);
  }

  const isOn = isSwitchedOn(fields.when, level.parameters, complain);
  const declared: WrittenItem = {
    path,
    at,
    fields: fields as ItemFields,
    type: type ?? '',
    spec: item[type ?? ''] ?? {},
  };
  if (isOn && type === SUB_INSTALLATION) declared.children = declareChildren(declared, level, position.depth, known);
  const isSound = isOn && type !== undefined && (type !== SUB_INSTALLATION || declared.children !== undefined);
  if (isSound) level.items.push(declared);
  else known.off.add(path);
  if (fields.exports) addExports(declared, isSound ? undefined : isOn === false ? 'off' : 'faulty', level, problems);
}

function typeAmong(keys: string[], types: string[], complain: Complain): string | undefined {
  if (keys.length === 1 && types.includes(keys[0] as string)) return keys[0];
  const [type, ...further] = keys.filter((key) => types.includes(key));
  const choices = `the types are ${types.join(', ')}`;
  for (const key of keys.filter((key) => !types.includes(key))) {
    const hint = didYouMean(key, [...FIELD_NAMES, ...types]) || (type ? '' : `; ${choices}`);
    complain(`unknown key ${quote(key)}${hint}`, [key]);
  }
  if (keys.length === 0) complain(`has no type key; ${choices}`, []);
  for (const key of further) complain(`has both ${type} and ${key}; an item has exactly one type key`, [key]);
  return type;
}

function declareChildren(
  { path, at, spec }: WrittenItem,
  outer: Level,
  depth: number,
  known: ItemIndex,
): Level | undefined {
  const { problems } = known;
  const specAt = [...at, SUB_INSTALLATION];
  const complain = complainer(problems, path, specAt);
  const refuse = (fault: string): undefined => void complain(fault, []);
  if (!isJsonObject(spec)) return refuse('installation: expected a map with "items" or "file"');
  if (depth >= LIMITS.installationDepth) {
    return refuse(`sub-installations are nested over ${LIMITS.installationDepth} deep, the limit`);
  }
  const { items: inline, content: included, ...settings } = spec;
  const split = isJsonObject(settings.parameters) ? splitSecrets(settings.parameters, outer.parameters) : undefined;
  if (split) settings.parameters = split.rest;
  const own = substituteParameters(settings, outer.parameters, complain, undefined, known.budget) as JsonObject;
  const value = { ...own, items: inline, content: included } as JsonObject;
  const { file, content, items, parameters, context } = parseLeniently(subInstallationSchema, value, (error) => {
    const place = { schema: subInstallationSchema, value, at: specAt, subject: subjectOf(path) };
    for (const problem of schemaProblems(error, place)) problems.push(problem);
  });
  if ((inline === undefined) === ((included ?? spec.file) === undefined)) {
    return refuse('a sub-installation has either "items" or "file"');
  }
  if (file !== undefined && included === undefined) {
    return refuse(`a worker reads no files; send what ${quote(file)} holds as "content", or use "items"`);
  }
  const given = { ...parameters, ...split?.secrets } as JsonObject;
  if (JSON.stringify(given).length > LIMITS.parameterBytes) {
    return refuse(`its parameters are over ${formatBytes(LIMITS.parameterBytes)}, the limit`);
  }
  const children = content?.items ?? items;
  if (!children) return undefined;
  known.innerParameters.push(given, (content?.parameters ?? {}) as JsonObject);
  if (!content) known.budget.spendEntries(Object.keys(outer.parameters).length);
  const inEffect = content
    ? overrideParameters(
        (content.parameters ?? {}) as JsonObject,
        given,
        complainer(problems, path, [...specAt, 'parameters']),
      )
    : { ...outer.parameters, ...given };
  const itemsAt = content ? [...specAt, 'content', 'items'] : [...specAt, 'items'];
  return {
    ...declareLevel(children, inEffect, { prefix: `${path}/`, at: itemsAt, depth: depth + 1 }, known),
    context,
  };
}

function addExports(item: WrittenItem, absence: 'off' | 'faulty' | undefined, level: Level, problems: Problem[]): void {
  for (const [name, text] of Object.entries(item.fields.exports ?? {})) {
    const at = [...item.at, 'exports', name];
    const source = absence ?? sourceOf(item, parsePath(text) ?? [], complainer(problems, item.path, at));
    const other = level.exports.get(name);
    // Two items may export the same name if at most one of them is switched on.
    if (!other || other.source === 'off') level.exports.set(name, { by: item.path, at, source });
    else if (source !== 'off') {
      const message = `${subjectOf(item.path)}: ${quote(name)} is exported by ${quote(other.by)} too; rename one`;
      problems.push({ message, at: [other.at, at] });
    }
  }
}

function sourceOf({ path: item, children }: WrittenItem, path: JsonPath, complain: Complain): Export['source'] {
  if (!children) return { item, path };
  const [name = '.', ...rest] = path;
  const inner = children.exports.get(String(name))?.source;
  if (!inner) complain(`none of its children exports ${quote(name)}${didYouMean(name, children.exports.keys())}`, []);
  return typeof inner === 'object' ? { item: inner.item, path: [...inner.path, ...rest] } : (inner ?? 'faulty');
}
