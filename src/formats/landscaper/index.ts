import type { JsonObject } from '../../model/core/index.js';
import { MultiMap } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { Reading } from '../reading.js';
import type { Part } from '../yaml-file.js';
import {
  checkLimits,
  containing,
  contentOf,
  contentOfBlueprint,
  itemsOfBlueprint,
  linkSiblings,
  needsTemplating,
  type Sibling,
  siblingOfTemplate,
  standIn,
} from './blueprints.js';
import { annotationOf, type Conversion, GROUP, labelOf, policyOf } from './conversion.js';
import { entriesOf, itemOfEntry, itemOfObject } from './deploy-items.js';

const KINDS = ['Installation', 'InstallationTemplate', 'Blueprint', 'Execution', 'DeployItem'];

const kindOf = (object: Part): string => object.get('kind').text ?? '';
const nameOf = (object: Part): string => object.get('metadata', 'name').text ?? '';
const isOfGroup = (object: Part): boolean => object.get('apiVersion').text?.startsWith(`${GROUP}/`) ?? false;

/** Other projects have a kind Installation too, so another API group is never Landscaper's. */
export const isLandscaper = (object: Part): boolean =>
  KINDS.includes(kindOf(object)) && (isOfGroup(object) || !object.get('apiVersion').isPresent);

/** `name` as an object in the namespace of `object`. */
const keyOf = (object: Part, name = nameOf(object)): string =>
  `${object.get('metadata', 'namespace').text ?? ''}/${name}`;

function groupBy(objects: Part[], key: (object: Part) => string): MultiMap<Part> {
  const groups = new MultiMap<Part>();
  for (const object of objects) groups.add(key(object), object);
  return groups;
}

/** What is left to convert. Each map is by the key of the installation or Execution that the objects belong to. */
interface Input {
  children: MultiMap<Part>;
  executions: MultiMap<Part>;
  deployItems: MultiMap<Part>;
}

function take(groups: MultiMap<Part>, key: string): Part[] {
  const group = groups.at(key);
  groups.delete(key);
  return group;
}

/** The installation that Landscaper's objects amount to. */
export async function convertLandscaper(objects: Part[], given: JsonObject, reading: Reading): Promise<JsonObject> {
  const conversion: Conversion = { reading, given, targets: new Map(), installations: 0 };
  reportOthers(objects, reading);
  const own = objects.filter(isLandscaper);
  const all = (kind: string): Part[] => own.filter((object) => kindOf(object) === kind);
  const installations = all('Installation');
  const known = new Set(installations.map((object) => keyOf(object)));
  const parentOf = (object: Part): string => keyOf(object, labelOf(object, `${GROUP}/encompassed-by`).text ?? '/');
  const roots = installations.filter((object) => !known.has(parentOf(object)));
  const input: Input = {
    children: groupBy(
      installations.filter((object) => known.has(parentOf(object))),
      parentOf,
    ),
    executions: groupBy(all('Execution'), (object) => keyOf(object)),
    deployItems: groupBy(all('DeployItem'), (object) =>
      keyOf(object, labelOf(object, `execution.${GROUP}/managed-by`).text ?? ''),
    ),
  };

  const [blueprint, second] = all('Blueprint');
  if (blueprint && (second || roots.length > 1)) {
    reading.problem('pass one Blueprint, with at most one Installation; put further blueprints inline', blueprint);
  }
  const siblings = await siblingsOf(roots, input, conversion, 0, blueprint);
  if (!blueprint) {
    for (const template of all('InstallationTemplate')) siblings.push(await siblingOfTemplate(template, conversion, 0));
  }
  const items = [
    ...linkSiblings(siblings, reading),
    ...(blueprint && roots.length === 0 ? await topLevelOf(blueprint, conversion) : []),
    ...(await looseDeployItems(input, conversion)),
  ];
  for (const [looped] of input.children.values())
    reading.problem('the installation is its own ancestor', looped as Part);

  const [named, ...others] = roots.length > 0 ? roots : all('Execution');
  const parameters = Object.fromEntries([...conversion.targets.keys()].map((target) => [`targets.${target}`, '']));
  const name = named && others.length === 0 && nameOf(named);
  return reading.from(own[0] as Part, {
    ...(name && { name }),
    parameters,
    items: [...items, ...unmappedTargets(conversion)],
  });
}

function reportOthers(objects: Part[], reading: Reading): void {
  const others = objects.filter((object) => !isLandscaper(object));
  for (const object of others.filter(isOfGroup)) reading.warn(`the ${kindOf(object)} is ignored`, object);
  // Ignoring these too would delete a folder of manifests because one Installation was added to it.
  const foreign = others.find((object) => !isOfGroup(object));
  if (foreign) {
    const advice = 'pass them apart, or apply all as manifests through "kubernetes: files" of an installation file';
    reading.problem(
      `Landscaper's objects are mixed with others; ${advice}`,
      objects.find(isLandscaper) as Part,
      foreign,
    );
  }
}

/** What Landscaper has made from an installation says more than its blueprint does, so that comes first. */
async function siblingsOf(
  objects: Part[],
  input: Input,
  conversion: Conversion,
  depth: number,
  blueprint?: Part,
): Promise<Sibling[]> {
  const siblings: Sibling[] = [];
  for (const object of objects) {
    checkLimits(object, conversion, depth);
    const key = keyOf(object);
    const isRendered = [input.children, input.executions, input.deployItems].some((groups) => groups.has(key));
    let content: JsonObject;
    if (isRendered) {
      const children = await siblingsOf(take(input.children, key), input, conversion, depth + 1);
      content = containing([
        ...linkSiblings(children, conversion.reading),
        ...(await deployItemsOf(key, input, conversion)),
      ]);
    } else if (blueprint && !object.get('spec', 'blueprint', 'inline').isPresent) {
      content = await contentOfBlueprint(blueprint, conversion, depth + 1);
    } else {
      content = await contentOf(object.get('spec', 'blueprint'), conversion, depth + 1);
    }
    const name = annotationOf(object, `${GROUP}/subinstallation-name`).text ?? nameOf(object);
    siblings.push({
      item: conversion.reading.from(object, { name, ...policyOf(object), ...content }),
      spec: object.get('spec'),
    });
  }
  return siblings;
}

/** An Execution's list says what should exist. Its DeployItems, where given too, add only their annotations. */
async function deployItemsOf(key: string, input: Input, conversion: Conversion): Promise<JsonObject[]> {
  const [executions, objects] = [take(input.executions, key), take(input.deployItems, key)];
  const items: JsonObject[] = [];
  if (executions.length === 0) for (const object of objects) items.push(await itemOfObject(object, conversion));
  const byName = new Map(objects.map((object) => [labelOf(object, `execution.${GROUP}/name`).value, object]));
  for (const execution of executions) {
    for (const entry of entriesOf(execution, conversion.reading)) {
      const live = byName.get(entry.get('name').value);
      items.push(Object.assign(await itemOfEntry(entry, conversion), policyOf(execution), live && policyOf(live)));
    }
  }
  return items;
}

/** Deploy items of no given installation keep their plain names, unless two Executions have one in common. */
async function looseDeployItems(input: Input, conversion: Conversion): Promise<JsonObject[]> {
  const groups: { name: string; items: JsonObject[] }[] = [];
  for (const key of new Set([...input.executions.keys(), ...input.deployItems.keys()])) {
    groups.push({ name: key.split('/')[1] || 'deployItems', items: await deployItemsOf(key, input, conversion) });
  }
  const plain = groups.flatMap(({ items }) => items);
  if (groups.length < 2 || new Set(plain.map(({ name }) => name)).size === plain.length) return plain;
  return groups.map(({ name, items }) => ({ name, ...containing(items) }));
}

async function topLevelOf(blueprint: Part, conversion: Conversion): Promise<JsonObject[]> {
  const { reading } = conversion;
  const { items, templated } = await itemsOfBlueprint(blueprint, conversion, 0);
  for (const execution of templated) {
    // These are the very items that the plan is about, so even a plan without servers would be wrong.
    if (items.length === 0 || execution.path.at(-2) === 'subinstallationExecutions') {
      reading.problem(needsTemplating(execution), execution);
    }
  }
  if (items.length + templated.length === 0 && blueprint.get('subinstallations').value === undefined) {
    reading.problem('the Blueprint has nothing to install; write "subinstallations: []" to ask for nothing', blueprint);
  }
  return [...items, ...templated.map((execution) => standIn(execution, reading))];
}

/** One target is the run's context. Of several, each needs its own, or all would land in one cluster. */
function unmappedTargets({ targets, given, reading }: Conversion): JsonObject[] {
  const unmapped = [...targets].filter(([target]) => !given[`targets.${target}`]);
  return (targets.size > 1 ? unmapped : []).map(([target, part]) => {
    const why = `${quote(target)} is one of several targets; name its kubeconfig context with --set targets.${target}=CONTEXT`;
    return reading.from(part, { name: `targets.${target}`, landscaper: { unsupported: why, isRemark: true } });
  });
}
