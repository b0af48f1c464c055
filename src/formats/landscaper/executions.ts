import { InvalidInputError, type Json, type JsonObject } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import { comparedWords, compileTemplate, RefusedFunctionError, type Template } from '../go-template/index.js';
import type { Blueprint } from './blueprint-files.js';
import { descriptorOf } from './components.js';
import { type Conversion, embeddedText, parseText } from './conversion.js';
import { libraryOf } from './functions.js';
import { hasLiveValue, renderWithTokens } from './live-values.js';
import { Unknown, type Value } from './value.js';

export const PASS_RENDERED = 'pass the Installations, Execution or DeployItems that Landscaper made from it';

/** A blueprint together with the installation that uses it. */
export interface Instance {
  blueprint: Blueprint;
  /** The spec of the Installation or InstallationTemplate. Undefined for a Blueprint that is passed alone. */
  spec: YamlNode | undefined;
  /** The values of the blueprint's imports. An optional import that has no value is not in it. */
  imports: Map<string, Value>;
}

/** Returns the values as a map, or the first that is unknown. `what` is their kind, as in "the import". */
export function allKnown(values: Map<string, Value>, what: string): JsonObject | Unknown {
  for (const [name, value] of values) {
    if (value instanceof Unknown) return new Unknown(`${what} ${quote(name)} has no value: ${value.why}`);
  }
  return Object.fromEntries(values) as JsonObject;
}

/**
 * Renders an entry of a blueprint's `deployExecutions` or a like list. `extra` is added to the template's input. Returns
 * Unknown if only Landscaper can render it or an input has no value, and throws if the template is faulty.
 */
export async function renderExecution(
  execution: YamlNode,
  instance: Instance,
  conversion: Conversion,
  extra: JsonObject | Unknown = {},
): Promise<YamlNode | Unknown | undefined> {
  const { reading } = conversion;
  const subject = `the blueprint's ${execution.path.at(-2)} ${quote(execution.get('name').text ?? '')}`;
  const cannot = (why: string): Unknown => new Unknown(`${subject} cannot be rendered: ${why}`);
  const [type, inline] = [execution.get('type').text, execution.get('template')];
  if (!inline.isPresent && !execution.get('file').text) throw new Error(`${subject} has neither template nor file`);
  const template = inline.isPresent
    ? embeddedText(inline, inline.text ?? JSON.stringify(inline.value))
    : instance.blueprint.read(execution.get('file').text ?? '');
  if (template.text.trim() === '') {
    const message = 'the template is empty, which would prune its items; write an empty list to declare none';
    throw new InvalidInputError([{ message, where: [template.where(1)] }]);
  }
  const opening = type === 'Spiff' ? '((' : '{{';
  if (!template.text.includes(opening)) return inline.map ? inline : parseText(template, reading);
  const where = template.where(template.text.slice(0, template.text.indexOf(opening)).split('\n').length);
  if (type === 'Spiff') return cannot(`${where} has a Spiff expression; write it as a GoTemplate, or ${PASS_RENDERED}`);
  if (type !== 'GoTemplate') throw new Error(`${subject}: expected the type GoTemplate or Spiff`);

  const input = inputOf(template, instance, conversion);
  if (input instanceof Unknown) return cannot(input.why);
  if (extra instanceof Unknown) return cannot(extra.why);
  conversion.targets.dependOnImports = true;
  try {
    const output = await render(template, { ...input, ...extra }, instance, conversion);
    if (output instanceof Unknown) return cannot(output.why);
    if (!output?.get('state').isPresent) return output;
    // With an empty state at each run, a password that the template generates once would change at each run.
    return cannot(`${output.get('state').where()} keeps state between runs; pass that value as an import`);
  } catch (error) {
    if (error instanceof RefusedFunctionError) return cannot(error.message);
    throw error;
  }
}

function inputOf(
  template: Template,
  { blueprint, spec, imports }: Instance,
  { components }: Conversion,
): JsonObject | Unknown {
  const values = allKnown(imports, 'the import');
  if (values instanceof Unknown) return values;
  const { component } = blueprint;
  const reached = component instanceof Unknown ? component : components.closure(component);
  // A loop over an empty list of components would render no items, and so prune them.
  if (reached instanceof Unknown && /(?<![\w)])\.components\b/.test(template.text)) return reached;
  if (component instanceof Unknown && /(?<![\w)])\.cd\b/.test(template.text)) return component;
  const definition = spec?.get('blueprint').value ?? null;
  return {
    imports: values,
    cd: component instanceof Unknown ? null : descriptorOf(component),
    components: { components: reached instanceof Unknown ? [] : reached.map(descriptorOf) },
    blueprint: definition,
    blueprintDef: definition,
    componentDescriptorDef: spec?.get('componentDescriptor').value ?? null,
    state: {},
  };
}

async function render(
  template: Template,
  input: Json,
  { blueprint }: Instance,
  conversion: Conversion,
): Promise<YamlNode | Unknown | undefined> {
  const { reading } = conversion;
  const compiled = compileTemplate(template, libraryOf(blueprint, conversion), reading);
  const rendered = await renderWithTokens(compiled, input, comparedWords(template.text)).catch((error: unknown) => {
    if (!hasLiveValue(input) || !/can't evaluate field \w+ in type|range can't iterate/.test(String(error)))
      throw error;
    const { problems } = error as InvalidInputError;
    const hint = '. A value from a live object is plain text here, so export each field that you need on its own';
    throw new InvalidInputError(problems.map((problem) => ({ ...problem, message: problem.message + hint })));
  });
  if (!rendered) {
    const advice = 'a template can only print it, quote it, or apply b64dec or b64enc';
    return new Unknown(`${template.where(1)} computes with a value from a live object; ${advice}`);
  }
  const { text, lines, tested = [] } = rendered;
  conversion.live.requireNonEmpty(tested);
  const where = (line: number): string => template.where(lines[line - 1] ?? lines.at(-1) ?? 1);
  const missing = text.split('\n').flatMap((line, index) => (line.includes('<no value>') ? where(index + 1) : []));
  if (missing.length === 0) return parseText({ text, where }, reading);
  const message =
    'the template prints a value that is missing; check the name, or give the import a value or a default';
  throw new InvalidInputError([...new Set(missing)].map((place) => ({ message, where: [place] })));
}
