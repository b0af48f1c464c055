import { gunzipSync } from 'node:zlib';
import { formatBytes, type Json, type JsonObject, LIMITS, valueAt } from '../../model/core/index.js';
import { durationMs, escapePlaceholders, quote } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import { chartOf } from './charts.js';
import { checksOf } from './checks.js';
import {
  annotationOf,
  type Conversion,
  embedded,
  type Importable,
  labelIn,
  policyIn,
  unsupported,
  withoutGaps,
} from './conversion.js';
import { deletionGroupsOf, GROUP_LISTS } from './deletion-groups.js';
import { API_GROUP } from './detect.js';
import { kubernetesSpec } from './manifests.js';
import { targetNamed } from './sources.js';
import { type Cluster, clusterOf, serverIn } from './targets.js';
import { Unknown, type Value } from './value.js';

/** A converted deploy item. */
export interface Deployed {
  item: JsonObject;
  /** A further item, which waits for the readiness checks and reads the exports from live objects. */
  checks?: JsonObject;
  /** What `.deployitems.NAME` is in an export execution. */
  exports: Value;
}

/** The entries of an Execution's list, which a live object has only in compressed form. */
export function listedItemsOf(execution: YamlNode, reading: Reading): YamlNode[] {
  const [plain, compressed] = [execution.get('spec', 'deployItems'), execution.get('spec', 'deployItemsCompressed')];
  if (!compressed.isPresent || plain.children.length > 0) {
    if (plain.value === undefined) reading.problem('the Execution has no spec.deployItems; write [] for none', plain);
    return reading.list(plain);
  }
  let text: string;
  try {
    text = gunzipSync(Buffer.from(compressed.text ?? '', 'base64'), { maxOutputLength: LIMITS.bytes }).toString();
  } catch {
    reading.problem(
      `deployItemsCompressed: expected base64 of gzip of at most ${formatBytes(LIMITS.bytes)}`,
      compressed,
    );
    return [];
  }
  const list = text.trim() === 'null' ? undefined : embedded(compressed, text, reading);
  return list ? reading.list(list) : [];
}

/** Converts an entry of an Execution or of a rendered blueprint. */
export function deployEntry(entry: YamlNode, scope: Importable, conversion: Conversion): Promise<Deployed> {
  const { name = null, dependsOn } = entry.map ?? {};
  return deploy(
    conversion.reading.from(entry, { name, ...(dependsOn ? { dependsOn } : {}) }),
    entry,
    scope,
    conversion,
  );
}

/** Converts a DeployItem. Its own name is generated, so its name and dependencies are taken from its metadata. */
export function deployObject(object: YamlNode, scope: Importable, conversion: Conversion): Promise<Deployed> {
  const { reading } = conversion;
  const name = labelIn(object, `execution.${API_GROUP}/name`).text ?? object.get('metadata', 'name').value ?? null;
  const annotation = annotationOf(object, `execution.${API_GROUP}/dependsOn`);
  const dependsOn = reading.from(annotation, annotation.text?.match(/[^,\s]+/g) ?? []);
  return deploy(reading.from(object, { name, dependsOn, ...policyIn(object) }), object.get('spec'), scope, conversion);
}

/** Lists the items of one level's deploy items. What depends on a deploy item waits for its checks too. */
export function itemsOf(deployed: Deployed[]): JsonObject[] {
  const checksByName = new Map(deployed.map(({ item, checks }) => [item.name, checks?.name]));
  for (const { item } of deployed) {
    if (!Array.isArray(item.dependsOn)) continue;
    // Checks that only read exports are removed again if nothing uses them.
    const further = item.dependsOn
      .flatMap((need) => checksByName.get(need) ?? [])
      .map((name) => ({ name, optional: true }));
    if (further.length > 0) item.dependsOn = [...item.dependsOn, ...further];
  }
  return deployed.flatMap(({ item, checks }) => (checks ? [item, checks] : [item]));
}

/** Adds the type and spec to `item`. */
async function deploy(item: JsonObject, spec: YamlNode, scope: Importable, conversion: Conversion): Promise<Deployed> {
  const { reading } = conversion;
  const [type = '', config] = [spec.get('type').text, spec.get('config')];
  const refuse = (why: string): Deployed => ({
    item: Object.assign(item, unsupported(why)),
    exports: new Unknown(why),
  });
  if (type === `${API_GROUP}/mock`) {
    return { item: Object.assign(item, { landscaper: {} }), exports: config.get('export').value ?? {} };
  }
  if (type !== `${API_GROUP}/helm` && type !== `${API_GROUP}/kubernetes-manifest`) {
    return refuse(`the type ${quote(type)} needs a deployer of Landscaper; write it as a command item instead`);
  }
  const key = type === `${API_GROUP}/helm` ? 'helm' : 'kubernetes';
  const converted =
    key === 'helm' ? await helmSpec(config, conversion) : kubernetesSpec(config, scope.prefix + item.name, reading);
  if (typeof converted === 'string') return refuse(converted);
  const operations = config.get('helmDeploymentConfig').children;
  warnOfSettings(config, operations, reading);
  Object.assign(item, timeoutOf(spec.get('timeout'), operations), { [key]: reading.from(config, converted) });

  const kubeconfig = config.get('kubeconfig');
  const cluster = kubeconfig.isPresent
    ? { name: String(item.name), server: serverIn(kubeconfig.value), isElsewhere: true }
    : clusterAt(spec.get('target'), scope, conversion);
  conversion.targets.use(cluster, converted, kubeconfig.isPresent ? kubeconfig : spec.get('target'));
  const clusterFor = (name: string | undefined): Cluster | undefined =>
    name ? clusterNamed(name, scope, conversion) : cluster;
  return { item, ...checksOf(item, config, clusterFor, conversion) };
}

/** A deploy item's `target` names an import, an entry of one, or a Target. */
function clusterAt(target: YamlNode, scope: Importable, conversion: Conversion): Cluster | undefined {
  const { name, import: imported, index, key } = target.map ?? {};
  if (name) return clusterNamed(String(name), scope, conversion);
  if (!imported) return undefined;
  const steps = [index ?? key ?? []].flat().map(String);
  const [alias, value] = [[imported, ...steps].join('.'), scope.targets.get(String(imported))];
  const found = value instanceof Unknown ? undefined : valueAt(value, steps);
  return valueAt(found, ['metadata', 'name']) ? clusterOf(found as Json, alias) : { name: alias };
}

function clusterNamed(name: string, scope: Importable, conversion: Conversion): Cluster {
  const inScope = [...scope.targets.values()].find((each) => valueAt(each as Json, ['metadata', 'name']) === name);
  return clusterOf((inScope as Json | undefined) ?? targetNamed(name, scope.namespace, conversion));
}

/** Go's durations have several units, as in 1h30m. */
const millisecondsIn = ({ text }: YamlNode): number =>
  (text?.match(/[\d.]+(ms|s|m|h)/g) ?? []).reduce((sum, node) => sum + durationMs(node), 0);

/** An item has one timeout, so it gets the longest of the deploy item's and of Helm's operations. */
function timeoutOf(own: YamlNode, operations: YamlNode[]): JsonObject {
  if (own.text === 'none') return { timeout: '24h' };
  const total = Math.max(...[own, ...operations.map((each) => each.get('timeout'))].map(millisecondsIn));
  return total > 0 ? { timeout: `${Math.min(Math.round(total), durationMs('24h'))}ms` } : {};
}

const FOLLOWED_SETTINGS = ['timeout', 'wait'];
const INSTEAD = new Map([
  ['atomic', '--on-failure rollback'],
  ['force', '--replace'],
  ['takeOwnership', '--adopt'],
]);

function warnOfSettings(config: YamlNode, operations: YamlNode[], reading: Reading): void {
  for (const setting of operations.flatMap(({ children }) => children)) {
    if (!setting.value || FOLLOWED_SETTINGS.includes(setting.key)) continue;
    const advice = INSTEAD.has(setting.key) ? `; pass ${INSTEAD.get(setting.key)} instead` : '';
    reading.warn(`${quote(setting.key)} in helmDeploymentConfig is ignored${advice}`, setting);
  }
  const strategy = config.get('updateStrategy');
  if (!strategy.text || strategy.text === 'update') return;
  const effect = 'declared fields overwrite live ones, and dropped ones are removed';
  reading.warn(`updateStrategy ${quote(strategy.text)} is ignored: ${effect}`, strategy);
}

/** Returns the spec of a `helm` item, or a string with the reason why there can be none. */
async function helmSpec(config: YamlNode, conversion: Conversion): Promise<JsonObject | string> {
  if (config.get('updateStrategy').text === 'merge')
    return 'the updateStrategy "merge" is not supported, and live values would be overwritten; remove it';
  const chart = await chartOf(config.get('chart'), conversion);
  if (!chart) {
    const source = Object.keys(config.get('chart').map ?? {})[0];
    const fault = source ? `its chart.${source} needs Landscaper's registries` : 'its config names no chart';
    return `${fault}; pass chart.ref, chart.helmChartRepo or chart.archive, or the component-constructor.yaml`;
  }
  const warnIf = (isSet: unknown, node: YamlNode, text: string): void =>
    void (isSet && conversion.reading.warn(text, node));
  const [asRelease, noDefault] = [config.get('helmDeployment'), config.get('readinessChecks', 'disableDefault')];
  const isManifestOnly = asRelease.value === false;
  warnIf(
    isManifestOnly,
    asRelease,
    'the chart is installed as a release and its hooks run, despite helmDeployment: false',
  );
  warnIf(noDefault.value, noDefault, 'disableDefault is ignored for a chart; --no-wait does that for the whole run');
  for (const list of GROUP_LISTS.map((key) => config.get(key))) {
    const text = `${list.key} is ignored, as it is by Landscaper, unless the item has helmDeployment: false`;
    warnIf(list.isPresent && !isManifestOnly, list, text);
  }
  const groups = isManifestOnly ? (deletionGroupsOf(config, conversion.reading) as JsonObject) : {};
  const settings = ['install', 'upgrade'].map((operation) => config.get('helmDeploymentConfig', operation).map);
  const waits = settings.some((each) => each?.wait === true || each?.atomic === true);
  const { name: release, namespace, createNamespace, values } = config.map ?? {};
  return withoutGaps({
    ...chart,
    release,
    namespace,
    createNamespace,
    ...groups,
    ...(waits && { wait: true }),
    values: escapePlaceholders(values ?? null),
  });
}
