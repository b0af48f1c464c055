import { isJsonObject, type Json, type JsonPath, parsePath, valueAt, withValue } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import type { Blueprint } from './blueprint-files.js';
import type { Conversion, Importable } from './conversion.js';
import { type Instance, renderExecution } from './executions.js';
import { type Validate, validatorOf } from './schemas.js';
import { mapTargetNames, providedBy, targetNamed } from './sources.js';
import { parsedOrText, Unknown, type Value } from './value.js';

const isTarget = (definition: YamlNode): boolean =>
  definition.get('targetType').isPresent || /^target/.test(definition.get('type').text ?? '');

/**
 * Gives a blueprint's imports their values and checks them. `outer` is the scope of its installation. The scope that is
 * returned is that of its sub-installations.
 */
export async function instantiate(
  blueprint: Blueprint,
  spec: YamlNode | undefined,
  outer: Importable,
  conversion: Conversion,
): Promise<{ instance: Instance; scope: Importable }> {
  const { reading } = conversion;
  const provided = spec ? providedBy(spec, outer, conversion) : new Map<string, Value>();
  const instance: Instance = { blueprint, spec, imports: new Map() };
  const scope: Importable = {
    ...outer,
    data: new Map(),
    targets: new Map(),
    absent: new Set(),
    depth: outer.depth + 1,
  };

  /** An import's nested imports count only if it has a value itself. */
  const define = async (list: YamlNode, isActive: boolean): Promise<void> => {
    for (const definition of reading.list(list)) {
      const name = definition.get('name').text ?? '';
      if (outer.depth === 0) conversion.rootImports.add(name);
      const resolve = isTarget(definition) ? targetImport : dataImport;
      const value = isActive ? await resolve(definition, provided.get(name), instance, outer, conversion) : undefined;
      if (value === undefined) scope.absent.add(name);
      else {
        instance.imports.set(name, value);
        (isTarget(definition) ? scope.targets : scope.data).set(name, value);
      }
      await define(definition.get('imports'), value !== undefined);
    }
  };
  await define(blueprint.definition.get('imports'), true);

  for (const execution of reading.list(blueprint.definition.get('importExecutions'))) {
    const output = await renderExecution(execution, instance, conversion);
    // Its bindings are unknown, so no template of the blueprint can be rendered.
    if (output instanceof Unknown) instance.imports.set('bindings', output);
    if (!output || output instanceof Unknown) continue;
    for (const { key, value = null } of output.get('bindings').children) {
      instance.imports.set(key, value);
      scope.data.set(key, value);
    }
    const errors = reading.list(output.get('errors'));
    for (const error of errors) reading.problem(`the blueprint refuses its imports: ${error.value}`, error);
    if (errors.length === 0) continue;
    instance.imports.set('bindings', new Unknown('the blueprint refuses its imports'));
    break;
  }
  return { instance, scope };
}

/** What the run's parameters set in an import of a root installation: `imports.db`, or a part such as `imports.db.port`. */
function overridesOf(name: string, { depth }: Importable, { given }: Conversion): [JsonPath, Json][] {
  if (depth > 0) return [];
  const inFile = valueAt(given, ['imports', name]);
  const dotted = Object.entries(given).flatMap(([key, value]): [JsonPath, Json][] => {
    const rest = key.startsWith(`imports.${name}`) ? key.slice(`imports.${name}`.length) : undefined;
    const path = rest === '' ? [] : rest && /^[.[]/.test(rest) ? parsePath(rest) : undefined;
    return path ? [[path, value]] : [];
  });
  return inFile === undefined ? dotted : [[[], inFile], ...dotted];
}

/** Returns undefined for an optional import, and otherwise what to do about the missing value. */
function missing(definition: YamlNode, { depth }: Importable): Unknown | undefined {
  if (definition.get('required').value === false) return undefined;
  const flag = depth === 0 ? `, or pass --set imports.${definition.get('name').text}=VALUE` : '';
  return new Unknown(`${definition.where()} requires it; list it in the installation's imports${flag}`);
}

async function dataImport(
  definition: YamlNode,
  provided: Value | undefined,
  { blueprint, spec }: Instance,
  outer: Importable,
  conversion: Conversion,
): Promise<Value | undefined> {
  const { reading } = conversion;
  const name = definition.get('name').text ?? '';
  const overrides = overridesOf(name, outer, conversion);
  let value = provided !== undefined ? provided : definition.get('default', 'value').value;
  if (overrides[0]?.[0].length === 0 && value instanceof Unknown) value = undefined;
  if (value instanceof Unknown) return value;
  if (value === undefined && overrides.length === 0) return missing(definition, outer);

  const [schema, subject] = [definition.get('schema'), `the import ${quote(name)}`];
  const compile = (): Promise<Validate> => validatorOf(schema.value ?? {}, blueprint, conversion);
  const validate = await reading.attempt(compile, { subject: `the schema of ${subject}`, node: schema });
  if (!validate) return new Unknown('its schema is faulty');
  let result = value as Json;
  for (const [path, given] of overrides) result = overridden(result, path, given, validate);
  const fault = validate(result);
  if (!fault) return result;
  const from = overrides.length > 0 ? ` from --set imports.${name}` : '';
  reading.problem(`${subject}${from} does not fit its schema: ${fault}`, ...(spec && !from ? [spec] : []), schema);
  return new Unknown('it does not fit its schema');
}

/** Text from the command line is read as YAML, unless the old value is text or the schema wants text. */
function overridden(value: Json, path: JsonPath, given: Json, validate: Validate): Json {
  if (typeof given !== 'string') return withValue(value, path, given);
  const readings = [parsedOrText(given), given];
  if (typeof valueAt(value, path) === 'string') readings.reverse();
  const candidates = readings.map((reading) => withValue(value, path, reading));
  return candidates.find((candidate) => !validate(candidate)) ?? (candidates[0] as Json);
}

function targetImport(
  definition: YamlNode,
  provided: Value | undefined,
  { spec }: Instance,
  outer: Importable,
  conversion: Conversion,
): Value | undefined {
  const name = definition.get('name').text ?? '';
  const named = (target: string): Json => targetNamed(target, outer.namespace, conversion);
  const [, given] = overridesOf(name, outer, conversion).at(-1) ?? [];
  const isSingle = (definition.get('type').text ?? 'target') === 'target';
  // A Blueprint that is passed alone gets a target with the name of its import.
  const standIn = !spec && isSingle && definition.get('required').value !== false ? named(name) : undefined;
  const value =
    given === undefined
      ? (provided ?? standIn)
      : mapTargetNames(typeof given === 'string' ? parsedOrText(given) : given, named);
  if (value === undefined) return missing(definition, outer);
  if (outer.depth > 0 || value instanceof Unknown) return value;
  const entries = isJsonObject(value) && value.kind === 'Target' ? undefined : Object.entries(value ?? {});
  for (const [key, target] of entries ?? []) conversion.targets.imported(target, `${name}.${key}`);
  if (!entries) conversion.targets.imported(value, name);
  return value;
}
