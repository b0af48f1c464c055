// The objects that Landscaper makes from a blueprint, as `kubectl get installations,executions,deployitems` lists them.

import { groupBy, type JsonObject, type MultiMap } from '../../model/core/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import { containing } from './blueprints.js';
import { type Conversion, type Importable, labelIn, policyIn } from './conversion.js';
import { type Deployed, deployEntry, deployObject, itemsOf, listedItemsOf } from './deploy-items.js';
import { API_GROUP } from './detect.js';
import { type Converted, convertSiblings, type Sibling } from './siblings.js';
import { Unknown } from './value.js';

export const nameText = (object: YamlNode): string => object.get('metadata', 'name').text ?? '';

/** Returns `NAMESPACE/NAME` for an object, or for another name in that object's namespace. */
export const keyOf = (object: YamlNode, name = nameText(object)): string =>
  `${object.get('metadata', 'namespace').text ?? ''}/${name}`;

/** The objects that have not been converted yet, by the key of the installation or Execution that they belong to. */
export interface Unconverted {
  children: MultiMap<YamlNode>;
  executions: MultiMap<YamlNode>;
  deployItems: MultiMap<YamlNode>;
}

function take(groups: MultiMap<YamlNode>, key: string): YamlNode[] {
  const group = groups.at(key);
  groups.delete(key);
  return group;
}

/** Separates the root Installations, whose parent is not in the input, from what belongs to another object. */
export function groupRendered(
  installations: YamlNode[],
  executions: YamlNode[],
  deployItems: YamlNode[],
): { roots: YamlNode[]; rendered: Unconverted } {
  const known = new Set(installations.map((object) => keyOf(object)));
  const parentOf = (object: YamlNode): string =>
    keyOf(object, labelIn(object, `${API_GROUP}/encompassed-by`).text ?? '/');
  const executionOf = (object: YamlNode): string =>
    keyOf(object, labelIn(object, `execution.${API_GROUP}/managed-by`).text ?? '');
  const children = installations.filter((object) => known.has(parentOf(object)));
  return {
    roots: installations.filter((object) => !known.has(parentOf(object))),
    rendered: {
      children: groupBy(children, parentOf),
      executions: groupBy(executions, (object) => keyOf(object)),
      deployItems: groupBy(deployItems, executionOf),
    },
  };
}

const NOT_COMPUTED = new Unknown(
  'its exporter is given as rendered objects; pass the rendered objects of this one too',
);

/** Converts what Landscaper made from the Installation with this key. Returns undefined if the input has none of that. */
export async function renderedContent(
  key: string,
  rendered: Unconverted,
  siblingOf: (installation: YamlNode) => Sibling,
  outer: Importable,
  conversion: Conversion,
): Promise<Converted | undefined> {
  if (!Object.values(rendered).some((groups) => groups.has(key))) return undefined;
  const scope = { ...outer, data: new Map(), targets: new Map(), depth: outer.depth + 1 };
  const children = await convertSiblings(take(rendered.children, key).map(siblingOf), scope, conversion);
  const items = [...children, ...(await deployItemsOf(key, rendered, scope, conversion))];
  return { fields: containing(items), exports: NOT_COMPUTED };
}

/** An Execution's list says what should exist. Its DeployItems, if they are given too, add only their annotations. */
async function deployItemsOf(
  key: string,
  rendered: Unconverted,
  scope: Importable,
  conversion: Conversion,
): Promise<JsonObject[]> {
  const [executions, objects] = [take(rendered.executions, key), take(rendered.deployItems, key)];
  const deployed: Deployed[] = [];
  if (executions.length === 0)
    for (const object of objects) deployed.push(await deployObject(object, scope, conversion));
  const byName = new Map(objects.map((object) => [labelIn(object, `execution.${API_GROUP}/name`).value, object]));
  for (const execution of executions) {
    for (const entry of listedItemsOf(execution, conversion.reading)) {
      const [converted, live] = [await deployEntry(entry, scope, conversion), byName.get(entry.get('name').value)];
      Object.assign(converted.item, policyIn(execution), live && policyIn(live));
      deployed.push(converted);
    }
  }
  return itemsOf(deployed);
}

/** Converts the deploy items that belong to no Installation. They keep their plain names, unless two would collide. */
export async function looseDeployItems(
  rendered: Unconverted,
  scope: Importable,
  conversion: Conversion,
): Promise<JsonObject[]> {
  const groups: { name: string; items: JsonObject[] }[] = [];
  for (const key of new Set([...rendered.executions.keys(), ...rendered.deployItems.keys()])) {
    const items = await deployItemsOf(key, rendered, { ...scope, prefix: `${key}/` }, conversion);
    groups.push({ name: key.split('/')[1] || 'deployItems', items });
  }
  const plain = groups.flatMap(({ items }) => items);
  if (groups.length < 2 || new Set(plain.map(({ name }) => name)).size === plain.length) return plain;
  return groups.map(({ name, items }) => ({ name, ...containing(items) }));
}
