import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { parseDocuments } from '../../support/yaml/index.js';
import { readText } from '../files/disk.js';
import type { Blueprint } from './blueprint-files.js';
import { localPathOf } from './components.js';
import type { Conversion } from './conversion.js';
import { hasLiveValue } from './live-values.js';
import { Unknown } from './value.js';

/** Returns what is wrong with a value, without quoting it, or undefined if it fits. */
export type Validate = (value: Json) => string | undefined;

const validators = new WeakMap<Conversion, Map<string, Validate>>();

/** Compiles the JSON Schema of a blueprint's import. Throws if the schema is faulty. */
export async function validatorOf(schema: Json, blueprint: Blueprint, conversion: Conversion): Promise<Validate> {
  const referenced: JsonObject[] = [];
  const ids = new Map<string, string>();
  /** Gives each schema that Landscaper's own `$ref` protocols name an id that a standard validator can look up. */
  const withIds = (node: Json): Json => {
    if (Array.isArray(node)) return node.map(withIds);
    if (!isJsonObject(node)) return node;
    const entries = Object.entries(node).map(([key, value]) => {
      const [, uri, fragment] = (key === '$ref' && /^((?:local|blueprint|cd):\/\/[^#]*)(.*)/.exec(String(value))) || [];
      if (!uri) return [key, withIds(value)];
      if (!ids.has(uri)) {
        ids.set(uri, `urn:coppice:${ids.size}`);
        referenced.push({ ...(withIds(load(uri, blueprint, conversion)) as JsonObject), $id: ids.get(uri) as string });
      }
      return [key, `${ids.get(uri)}${fragment}`];
    });
    return Object.fromEntries(entries);
  };
  const root = withIds(schema) as JsonObject;

  const known = validators.get(conversion) ?? new Map<string, Validate>();
  const key = JSON.stringify([root, referenced]);
  const validate = known.get(key) ?? (await compile(root, referenced));
  validators.set(conversion, known.set(key, validate));
  return validate;
}

async function compile(schema: JsonObject, referenced: JsonObject[]): Promise<Validate> {
  const { Ajv2019 } = await import('ajv/dist/2019.js');
  const lenient = { strict: false, meta: false, validateSchema: false, validateFormats: false, unicodeRegExp: false };
  const validate = new Ajv2019({ ...lenient, allErrors: true, verbose: true }).addSchema(referenced).compile(schema);
  return (value) => {
    if (validate(value)) return undefined;
    // A value from a live object is not known yet, so it cannot be checked.
    const errors = (validate.errors ?? []).filter(({ data }) => typeof data !== 'string' || !hasLiveValue(data));
    const faults = errors.map(({ instancePath, message }) => `${instancePath || 'it'} ${message}`);
    return faults.length > 0 ? faults.slice(0, 5).join(', and ') : undefined;
  };
}

/** A schema that is only in a registry accepts any value. */
function load(uri: string, { definition, read, component }: Blueprint, { components, reading }: Conversion): Json {
  const [protocol, path = ''] = uri.split('://');
  if (protocol === 'blueprint') return parseDocuments(read(path).text)[0] ?? {};
  if (protocol === 'local') {
    const local = definition.get('localTypes', path).value;
    if (local === undefined) throw new Error(`localTypes has no ${quote(path)}`);
    return local;
  }
  const found = components.resource(component, uri);
  const file = found instanceof Unknown ? undefined : localPathOf(found.resource);
  if (file) return parseDocuments(readText(file))[0] ?? {};
  reading.warn(`the schema ${quote(uri)} is not in the input, so values are not checked against it`, definition);
  return {};
}
