import { at, formatCount, type JsonObject, LIMITS, reverse, topologicalOrder } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { PastLimitError, type Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import type { Conversion, Importable } from './conversion.js';
import { shareExports } from './exports.js';
import { Unknown, type Value } from './value.js';

/** A converted blueprint: the type and spec of its installation's item, and its exports by name. */
export interface Converted {
  fields: JsonObject;
  exports: Map<string, Value> | Unknown;
}

/** An Installation or an InstallationTemplate that is about to be converted. */
export interface Sibling {
  /** Its item, with only the name and policy so far. */
  item: JsonObject;
  spec: YamlNode;
  /** Is called once the scope has the exports of the siblings that it imports from. */
  convert(scope: Importable): Promise<Converted>;
}

/** Converts the installations of one level. Each depends on the siblings whose exports it imports. */
export async function convertSiblings(
  siblings: Sibling[],
  scope: Importable,
  conversion: Conversion,
): Promise<JsonObject[]> {
  const { reading } = conversion;
  const needs = needsOf(siblings, reading);
  // These are replaced as the siblings are converted. They remain only for the members of a cycle.
  for (const { spec } of siblings) shareExports(spec, new Unknown('the installations import from each other'), scope);
  for (const sibling of inImportOrder(needs)) {
    const { item, spec } = sibling;
    checkLimits(spec, scope, conversion);
    const { fields, exports } = await sibling.convert({ ...scope, prefix: `${scope.prefix}${item.name}/` });
    Object.assign(item, fields);
    const names = needs.get(sibling)?.map((other) => other.item.name ?? null) ?? [];
    if (names.length > 0) item.dependsOn = reading.from(spec.get('imports'), names);
    for (const [name, value] of shareExports(spec, exports, scope)) {
      if (scope.depth === 0 && !(value instanceof Unknown)) conversion.live.publish(item, name, value);
    }
  }
  return siblings.map(({ item }) => item);
}

function checkLimits(spec: YamlNode, { depth }: Importable, conversion: Conversion): void {
  if (++conversion.installations <= LIMITS.items && depth <= LIMITS.installationDepth) return;
  const message = `installations are limited to ${formatCount(LIMITS.items)}, nested ${LIMITS.installationDepth} deep`;
  throw new PastLimitError([{ message, where: [spec.where()] }]);
}

/** For each sibling, the siblings that export what it imports. Any other import comes from the parent. */
function needsOf(siblings: Sibling[], reading: Reading): Map<Sibling, Sibling[]> {
  const exporters = new Map<string, { sibling: Sibling; reference: YamlNode }>();
  for (const sibling of siblings) {
    for (const [key, reference] of referencesIn(sibling.spec.get('exports'), reading)) {
      const other = exporters.get(key);
      if (!other) exporters.set(key, { sibling, reference });
      else if (other.sibling !== sibling)
        reading.problem(`two installations export the ${key}`, other.reference, reference);
    }
  }
  const needed = (sibling: Sibling): Sibling[] => {
    const found = referencesIn(sibling.spec.get('imports'), reading).flatMap(
      ([key]) => exporters.get(key)?.sibling ?? [],
    );
    return [...new Set(found)].filter((other) => other !== sibling);
  };
  return new Map(siblings.map((sibling) => [sibling, needed(sibling)]));
}

/** Lists the names in an `imports` or `exports` field. Keys are prefixed, since a DataObject and a Target may share a name. */
function referencesIn(reference: YamlNode, reading: Reading): [key: string, reference: YamlNode][] {
  const data = reading.list(reference.get('data')).map((entry) => entry.get('dataRef'));
  const targets = reading
    .list(reference.get('targets'))
    .flatMap((entry) => [
      entry.get('target'),
      ...reading.list(entry.get('targets')),
      ...entry.get('targetMap').children,
    ]);
  const keyed = (kind: string, names: YamlNode[]): [string, YamlNode][] =>
    names.filter(({ isPresent }) => isPresent).map((name) => [`${kind} ${quote(String(name.value))}`, name]);
  return [...keyed('data', data), ...keyed('target', targets)];
}

/** Sorts exporters before their importers. The members of a cycle come last, and the planner reports the cycle. */
function inImportOrder(needs: Map<Sibling, Sibling[]>): Set<Sibling> {
  const siblings = [...needs.keys()];
  const nodeOf = new Map(siblings.map((sibling, node) => [sibling, node]));
  const importers = reverse(
    [...needs.values()].map((exporters) => exporters.map((each) => nodeOf.get(each) as number)),
  );
  return new Set([...topologicalOrder(importers).map((node) => at(siblings, node)), ...siblings]);
}
