import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { mergeValues } from '../helm-chart.js';
import type { Conversion, Importable } from './conversion.js';
import { API_GROUP } from './detect.js';
import { allKnown, type Instance, renderExecution } from './executions.js';
import { withMappings } from './sources.js';
import { Unknown, type Value } from './value.js';

/**
 * Renders a blueprint's `exportExecutions`, and returns its exports by name. `scope` has the exports of its
 * sub-installations by now, and `deployItems` has those of each deploy item.
 */
export async function exportsOf(
  instance: Instance,
  scope: Importable,
  deployItems: Map<string, Value>,
  conversion: Conversion,
): Promise<Map<string, Value> | Unknown> {
  const { blueprint, spec } = instance;
  if (!spec?.get('exports').isPresent) return new Map();
  const deployitems = allKnown(deployItems, 'the deploy item');
  const [dataobjects, targets] = [allKnown(scope.data, 'the data'), allKnown(scope.targets, 'the target')];
  const values = { deployitems, dataobjects, targets } as JsonObject;
  const extra = [deployitems, dataobjects, targets].find((each) => each instanceof Unknown) ?? { ...values, values };

  let exports: JsonObject = {};
  for (const execution of conversion.reading.list(blueprint.definition.get('exportExecutions'))) {
    const output = await renderExecution(execution, instance, conversion, extra);
    if (output instanceof Unknown) return output;
    exports = mergeValues(exports, output?.get('exports').map ?? {});
  }
  return withMappings(new Map(Object.entries(exports)), spec.get('exportDataMappings'));
}

/** Puts what an installation exports into the scope of its siblings, under the names that its spec gives. */
export function shareExports(
  spec: NonNullable<Instance['spec']>,
  exports: Map<string, Value> | Unknown,
  scope: Importable,
): [name: string, value: Value][] {
  const exported = (name = ''): Value => {
    if (exports instanceof Unknown) return exports;
    return exports.has(name) ? (exports.get(name) as Value) : new Unknown(`its blueprint exports no ${quote(name)}`);
  };
  for (const entry of spec.get('exports', 'targets').children) {
    const [name, value] = [String(entry.get('target').value), exported(entry.get('name').text)];
    scope.targets.set(name, value instanceof Unknown ? value : targetOf(name, value));
  }
  return spec.get('exports', 'data').children.map((entry) => {
    const [name, value] = [String(entry.get('dataRef').value), exported(entry.get('name').text)];
    scope.data.set(name, value);
    return [name, value];
  });
}

/** An exported target is a Target's spec, with its labels and annotations beside it. */
function targetOf(name: string, exported: Json): JsonObject {
  const { labels = {}, annotations = {}, ...spec } = isJsonObject(exported) ? exported : {};
  return { apiVersion: `${API_GROUP}/v1alpha1`, kind: 'Target', metadata: { name, labels, annotations }, spec };
}
