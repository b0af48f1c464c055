import type { JsonObject } from '../../model/core/index.js';
import { didYouMean, quote } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import { type Blueprint, documentAt, loadBlueprint } from './blueprint-files.js';
import type { Component } from './components.js';
import { type Conversion, type Importable, unsupported } from './conversion.js';
import { type Deployed, deployEntry, itemsOf } from './deploy-items.js';
import { renderExecution } from './executions.js';
import { exportsOf } from './exports.js';
import { instantiate } from './imports.js';
import { type Converted, convertSiblings, type Sibling } from './siblings.js';
import { Unknown, type Value } from './value.js';

/** Returns a sub-installation with these children. An empty one becomes a no-op item, so that it stays in the graph. */
export const containing = (items: JsonObject[]): JsonObject =>
  items.length > 0 ? { installation: { items } } : { landscaper: {} };

/** An execution that could not be rendered. */
export interface Blocked {
  execution: YamlNode;
  why: string;
}

/** An item that takes the place of the execution's items, and makes an apply fail with the reason. */
export const standIn = ({ execution, why }: Blocked, reading: Reading): JsonObject =>
  reading.from(execution, {
    name: `${execution.path.at(-2)}.${execution.get('name').text ?? execution.key}`,
    ...unsupported(why),
  });

const FAILED = new Unknown('its blueprint has an error');

/** Converts the blueprint of an Installation or an InstallationTemplate. An error in it is recorded as a problem. */
export async function convertBlueprint(
  spec: YamlNode,
  load: () => Blueprint | Unknown,
  scope: Importable,
  conversion: Conversion,
): Promise<Converted> {
  const { reading } = conversion;
  const convert = async (): Promise<Converted> => {
    const blueprint = load();
    if (blueprint instanceof Unknown) return { fields: unsupported(blueprint.why), exports: blueprint };
    const { items, blocked, exports } = await expandBlueprint(blueprint, spec, scope, conversion);
    if (blocked[0] && items.length === 0) return { fields: unsupported(blocked[0].why), exports };
    return { fields: containing([...items, ...blocked.map((each) => standIn(each, reading))]), exports };
  };
  const place = { subject: `installation ${quote(scope.prefix.slice(0, -1))}`, node: spec.get('blueprint') };
  return (await reading.attempt(convert, place)) ?? { fields: containing([]), exports: FAILED };
}

export function siblingOfTemplate(template: YamlNode, component: Component | Unknown, conversion: Conversion): Sibling {
  const load = (): Blueprint | Unknown => loadBlueprint(template.get('blueprint'), component, conversion);
  return {
    item: conversion.reading.from(template, { name: template.get('name').value ?? null }),
    spec: template,
    convert: (scope) => convertBlueprint(template, load, scope, conversion),
  };
}

/** Renders a blueprint with the imports that `spec` gives it, and converts its sub-installations and deploy items. */
export async function expandBlueprint(
  blueprint: Blueprint,
  spec: YamlNode | undefined,
  outer: Importable,
  conversion: Conversion,
): Promise<{ items: JsonObject[]; blocked: Blocked[]; exports: Converted['exports'] }> {
  const { reading } = conversion;
  const { definition } = blueprint;
  checkKeys(definition, BLUEPRINT_LISTS, reading);
  const { instance, scope } = await instantiate(blueprint, spec, outer, conversion);
  const blocked: Blocked[] = [];
  const outputOf = async (executions: string, list: string): Promise<YamlNode[]> => {
    const entries: YamlNode[][] = [];
    for (const execution of reading.list(definition.get(executions))) {
      const output = await renderExecution(execution, instance, conversion);
      if (output instanceof Unknown) blocked.push({ execution, why: output.why });
      else if (output) entries.push(listIn(output, list, reading));
    }
    return entries.flat();
  };

  const written = reading.list(definition.get('subinstallations'));
  const siblings: Sibling[] = [];
  for (const entry of [...written, ...(await outputOf('subinstallationExecutions', 'subinstallations'))]) {
    const path = entry.get('file');
    const read = (): YamlNode => documentAt(blueprint.read, path.text ?? '', reading);
    const template = path.isPresent ? await reading.attempt(read, { subject: 'subinstallations', node: path }) : entry;
    if (template) siblings.push(siblingOfTemplate(template, blueprint.component, conversion));
  }
  const children = await convertSiblings(siblings, scope, conversion);
  const deployed: Deployed[] = [];
  for (const entry of await outputOf('deployExecutions', 'deployItems')) {
    deployed.push(await deployEntry(entry, scope, conversion));
  }
  const byName = new Map(deployed.map(({ item, exports }): [string, Value] => [String(item.name), exports]));
  const exports = blocked[0] ? new Unknown(blocked[0].why) : await exportsOf(instance, scope, byName, conversion);
  return { items: [...children, ...itemsOf(deployed)], blocked, exports };
}

export const BLUEPRINT_LISTS = ['subinstallations', 'subinstallationExecutions', 'deployExecutions'];

/** Reading a misspelt list as an empty one would prune what it declares. */
function checkKeys(map: YamlNode, lists: string[], reading: Reading): void {
  for (const field of map.children.filter(({ key }) => !lists.includes(key) && !/^(im|ex)portExecutions$/.test(key))) {
    const hint = didYouMean(field.key, lists);
    if (hint) reading.problem(`unknown key ${quote(field.key)}${hint}`, field);
  }
}

function listIn(output: YamlNode, list: string, reading: Reading): YamlNode[] {
  if (output.get(list).value === undefined && (!output.map || output.children.length > 0)) {
    reading.problem(`expected the output of the execution to be a map with ${quote(list)}`, output);
  }
  return reading.list(output.get(list));
}
