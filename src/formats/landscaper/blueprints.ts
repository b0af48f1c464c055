import { join, posix } from 'node:path';
import type { JsonObject } from '../../model/core/index.js';
import { formatCount, LIMITS } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { PastLimitError, type Reading } from '../reading.js';
import type { Part } from '../yaml-file.js';
import { type Conversion, embedded, unsupported } from './conversion.js';
import { itemOfEntry } from './deploy-items.js';

/** A converted installation, with the Landscaper spec whose `imports` and `exports` link it to its siblings. */
export interface Sibling {
  item: JsonObject;
  spec: Part;
}

/** The files of a blueprint: its inline filesystem, or its folder. */
interface Files {
  document(path: Part): Promise<Part | undefined>;
}

export const RENDERED = 'pass the Installations, Execution or DeployItems that Landscaper made from it instead';

/** Adds `dependsOn` to each sibling that imports what another exports. Any other import comes from the parent. */
export function linkSiblings(siblings: Sibling[], reading: Reading): JsonObject[] {
  const exporters = new Map<string, { sibling: Sibling; part: Part }>();
  for (const sibling of siblings) {
    for (const [key, part] of referencesIn(sibling.spec.get('exports'), reading)) {
      const other = exporters.get(key);
      if (!other) exporters.set(key, { sibling, part });
      else if (other.sibling !== sibling) reading.problem(`two installations export the ${key}`, other.part, part);
    }
  }
  return siblings.map((sibling) => {
    const imports = sibling.spec.get('imports');
    const needed = referencesIn(imports, reading).flatMap(([key]) => exporters.get(key)?.sibling ?? []);
    const names = needed.filter((other) => other !== sibling).map(({ item }) => item.name ?? null);
    if (names.length > 0) sibling.item.dependsOn = reading.from(imports, [...new Set(names)]);
    return sibling.item;
  });
}

/**
 * Lists the names in an `imports` or `exports` field. Keys are prefixed, since a DataObject and a Target may share a
 * name.
 */
function referencesIn(part: Part, reading: Reading): [key: string, part: Part][] {
  const data = reading.list(part.get('data')).map((entry) => entry.get('dataRef'));
  const targets = reading
    .list(part.get('targets'))
    .flatMap((entry) => [
      entry.get('target'),
      ...reading.list(entry.get('targets')),
      ...entry.get('targetMap').children,
    ]);
  const keyed = (kind: string, parts: Part[]): [string, Part][] =>
    parts.filter(({ isPresent }) => isPresent).map((name) => [`${kind} ${quote(String(name.value))}`, name]);
  return [...keyed('data', data), ...keyed('target', targets)];
}

/** Returns a sub-installation with these children. An empty one becomes a no-op item, so that it stays in the graph. */
export const containing = (items: JsonObject[]): JsonObject =>
  items.length > 0 ? { installation: { items } } : { landscaper: {} };

/** The type and spec of the installation whose `blueprint` field this is. */
export async function contentOf(blueprint: Part, conversion: Conversion, depth: number): Promise<JsonObject> {
  const filesystem = [blueprint.get('inline', 'filesystem'), blueprint.get('filesystem')].find(({ map }) => map);
  if (!filesystem) {
    return unsupported(`its blueprint needs Landscaper's registries; put the blueprint inline, or ${RENDERED}`);
  }
  const root = fileIn(filesystem, 'blueprint.yaml');
  if (!root.isPresent) return unsupported('its inline filesystem has no blueprint.yaml');
  const read = (file: Part): Part | undefined => (file.text ? embedded(file, file.text, conversion.reading) : file);
  const files: Files = {
    async document(path) {
      const file = fileIn(filesystem, path.text ?? '');
      return file.isPresent
        ? read(file)
        : conversion.reading.problem(`the blueprint has no file ${quote(path.text ?? '')}`, path);
    },
  };
  const document = read(root);
  return document ? contentOfBlueprint(document, conversion, depth, files) : {};
}

function fileIn(filesystem: Part, path: string): Part {
  const plain = posix.join('/', path).slice(1);
  const spellings = [filesystem.get(...plain.split('/')), filesystem.get(plain), filesystem.get(`/${plain}`)];
  return spellings.find(({ isPresent }) => isPresent) ?? filesystem.get(plain);
}

export async function contentOfBlueprint(
  blueprint: Part,
  conversion: Conversion,
  depth: number,
  files?: Files,
): Promise<JsonObject> {
  const { items, templated } = await itemsOfBlueprint(blueprint, conversion, depth, files);
  const [first] = templated;
  if (first && items.length === 0) return unsupported(needsTemplating(first));
  return containing([...items, ...templated.map((execution) => standIn(execution, conversion.reading))]);
}

export const needsTemplating = (execution: Part): string =>
  `the blueprint's ${execution.path.at(-2)} ${quote(execution.get('name').text ?? '')} need Landscaper's templating; ${RENDERED}`;

export const standIn = (execution: Part, reading: Reading): JsonObject =>
  reading.from(execution, {
    name: `${execution.path.at(-2)}.${execution.get('name').text ?? execution.key}`,
    ...unsupported(needsTemplating(execution)),
  });

/** Returns the items that need no templating, and the executions that do. */
export async function itemsOfBlueprint(
  blueprint: Part,
  conversion: Conversion,
  depth: number,
  files = filesBeside(blueprint, conversion.reading),
): Promise<{ items: JsonObject[]; templated: Part[] }> {
  const { reading } = conversion;
  const templated: Part[] = [];
  const outputOf = (executions: string, field: string): Part[] =>
    reading.list(blueprint.get(executions)).flatMap((execution) => {
      const output = staticOutput(execution, reading);
      if (!output) templated.push(execution);
      return output ? reading.list(output.get(field)) : [];
    });

  const siblings: Sibling[] = [];
  for (const entry of [
    ...reading.list(blueprint.get('subinstallations')),
    ...outputOf('subinstallationExecutions', 'subinstallations'),
  ]) {
    const template = entry.get('file').isPresent ? await files.document(entry.get('file')) : entry;
    if (template) siblings.push(await siblingOfTemplate(template, conversion, depth));
  }
  const items = linkSiblings(siblings, reading);
  for (const entry of outputOf('deployExecutions', 'deployItems')) items.push(await itemOfEntry(entry, conversion));
  return { items, templated };
}

/** What an execution renders, where its template is inline and has no expression. */
function staticOutput(execution: Part, reading: Reading): Part | undefined {
  const template = execution.get('template');
  const expression = execution.get('type').value === 'Spiff' ? '((' : '{{';
  if (!template.isPresent || JSON.stringify(template.value).includes(expression)) return undefined;
  return template.text ? embedded(template, template.text, reading) : template;
}

function filesBeside(blueprint: Part, reading: Reading): Files {
  return {
    async document(path) {
      const read = async (): Promise<Part> => {
        const file = await reading.readFile(join(blueprint.file.folder, posix.join('/', path.text ?? '')));
        const [document] = file.documents();
        if (!document) throw new Error('the file is empty');
        return document;
      };
      return reading.attempt(read, { subject: 'subinstallations', part: path });
    },
  };
}

export async function siblingOfTemplate(template: Part, conversion: Conversion, depth: number): Promise<Sibling> {
  checkLimits(template, conversion, depth);
  const content = await contentOf(template.get('blueprint'), conversion, depth + 1);
  return {
    item: conversion.reading.from(template, { name: template.get('name').value ?? null, ...content }),
    spec: template,
  };
}

export function checkLimits(installation: Part, conversion: Conversion, depth: number): void {
  if (++conversion.installations <= LIMITS.items && depth <= LIMITS.installationDepth) return;
  const message = `installations are limited to ${formatCount(LIMITS.items)}, nested ${LIMITS.installationDepth} deep`;
  throw new PastLimitError([{ message, where: [installation.where()] }]);
}
