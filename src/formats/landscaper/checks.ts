import { type Json, type JsonObject, valueAt } from '../../model/core/index.js';
import { escapePlaceholders } from '../../model/input/index.js';
import { hashOf } from '../../support/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import { type Conversion, withoutGaps } from './conversion.js';
import type { Cluster } from './targets.js';

/**
 * Makes the item that follows a deploy item with custom readiness checks or exports. Both can name any object, so the
 * `landscaper` provider reads them from the cluster. `exports` has a token for each export.
 */
export function checksOf(
  deployItem: JsonObject,
  config: YamlNode,
  clusterFor: (targetName: string | undefined) => Cluster | undefined,
  { reading, targets, live }: Conversion,
): { checks?: JsonObject; exports: JsonObject } {
  const custom = reading.list(config.get('readinessChecks', 'custom')).filter((check) => !check.get('disabled').value);
  const exported = [
    ...reading.list(config.get('exportsFromManifests')),
    ...reading.list(config.get('exports', 'exports')),
  ];
  if (custom.length + exported.length === 0) return { exports: {} };

  const entryOf = (node: YamlNode, fields: Record<string, Json | undefined>): JsonObject => {
    const entry = reading.from(node, escapePlaceholders(withoutGaps(fields)) as JsonObject);
    targets.use(clusterFor(node.get('targetName').text), entry, node);
    return entry;
  };
  const ready = custom.map((check) => {
    const { name, resourceSelector, labelSelector, requirements } = check.map ?? {};
    return entryOf(check, { name, resourceSelector, labelSelector, requirements });
  });
  // With the digest of the deploy item in its spec, the checks run again whenever that item changes.
  const spec: JsonObject = ready.length > 0 ? { ready, after: hashOf(deployItem.helm ?? deployItem.kubernetes) } : {};
  const name = `${deployItem.name}.checks`;
  const fields = withoutGaps({ name, dependsOn: [deployItem.name ?? null], timeout: deployItem.timeout });
  const checks = reading.from(config, { ...fields, landscaper: spec });

  const tokens = exported.map((node) => {
    const { key, jsonPath, fromResource, fromObjectRef } = node.map ?? {};
    const field = entryOf(node, { jsonPath, fromResource, fromObjectRef });
    return [key, live.add({ item: checks, key: String(key), field })];
  });
  return { checks, exports: Object.fromEntries(tokens) };
}

/** Removes the "checks" items that have nothing to check, and whose exports nothing uses. */
export function withoutIdleChecks(items: JsonObject[]): JsonObject[] {
  const isIdle = ({ name, dependsOn, landscaper }: JsonObject): boolean =>
    name === `${valueAt(dependsOn, [0])}.checks` && JSON.stringify(landscaper) === '{}';
  for (const { installation } of items) {
    const level = installation as { items: JsonObject[] } | undefined;
    if (level) level.items = withoutIdleChecks(level.items);
  }
  return items.filter((item) => !isIdle(item));
}
