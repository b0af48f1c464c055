import { gunzipSync } from 'node:zlib';
import type { Json, JsonObject } from '../../model/core/index.js';
import { formatBytes, LIMITS } from '../../model/core/index.js';
import { durationMs, escapePlaceholders, objectsIn, quote } from '../../model/input/index.js';
import { unpackChart } from '../../support/index.js';
import type { Reading } from '../reading.js';
import type { Part } from '../yaml-file.js';
import { annotationOf, type Conversion, embedded, GROUP, KEEP, labelOf, policyOf, unsupported } from './conversion.js';

/** The entries of an Execution's list, which a live object has only in compressed form. */
export function entriesOf(execution: Part, reading: Reading): Part[] {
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

/** An entry of an Execution or a blueprint. */
export async function itemOfEntry(entry: Part, conversion: Conversion): Promise<JsonObject> {
  const { name = null, dependsOn } = entry.map ?? {};
  const item = { name, ...(dependsOn ? { dependsOn } : {}), ...(await deployment(entry, conversion)) };
  return conversion.reading.from(entry, item);
}

/** A DeployItem, whose own name is generated. Its name and dependencies in the Execution are in its metadata. */
export async function itemOfObject(object: Part, conversion: Conversion): Promise<JsonObject> {
  const { reading } = conversion;
  const name = labelOf(object, `execution.${GROUP}/name`).text ?? object.get('metadata', 'name').value ?? null;
  const annotation = annotationOf(object, `execution.${GROUP}/dependsOn`);
  const dependsOn = reading.from(annotation, annotation.text?.match(/[^,\s]+/g) ?? []);
  return reading.from(object, {
    name,
    dependsOn,
    ...policyOf(object),
    ...(await deployment(object.get('spec'), conversion)),
  });
}

async function deployment(spec: Part, conversion: Conversion): Promise<JsonObject> {
  const { reading, targets, given } = conversion;
  const type = spec.get('type').text ?? '';
  const config = spec.get('config');
  if (type === `${GROUP}/mock`) return { landscaper: {} };
  if (type !== `${GROUP}/helm` && type !== `${GROUP}/kubernetes-manifest`) {
    return unsupported(`the type ${quote(type)} needs a deployer of Landscaper; write it as a command item instead`);
  }
  const key = type === `${GROUP}/helm` ? 'helm' : 'kubernetes';
  const converted = key === 'helm' ? await helmSpec(config, reading) : kubernetesSpec(config, reading);
  if (typeof converted === 'string') return unsupported(converted);

  for (const setting of NOT_FOLLOWED.map((name) => config.get(name)).filter(({ isPresent }) => isPresent)) {
    reading.warn(`${setting.key} is ignored: Coppice deletes all of an item's objects, in its own order`, setting);
  }
  const target = targetOf(spec.get('target'));
  if (target !== undefined && !targets.has(target)) targets.set(target, spec.get('target'));
  const context = target === undefined ? undefined : given[`targets.${target}`];
  return {
    ...timeoutOf(spec.get('timeout')),
    [key]: reading.from(config, { ...converted, ...(context ? { context } : {}) }),
  };
}

const NOT_FOLLOWED = ['deletionGroups', 'deletionGroupsDuringUpdate'];

function targetOf(target: Part): string | undefined {
  const { name, import: imported, index, key } = target.map ?? {};
  const parts = [name ?? imported, index ?? key].filter((part) => part !== undefined && part !== null);
  return parts.length > 0 ? parts.join('.') : undefined;
}

/** Go's durations have several units, as in 1h30m. */
function timeoutOf({ text }: Part): JsonObject {
  const total = (text?.match(/[\d.]+(ms|s|m|h)/g) ?? []).reduce((sum, part) => sum + durationMs(part), 0);
  if (text === 'none') return { timeout: '24h' };
  return total > 0 ? { timeout: `${Math.min(Math.round(total), durationMs('24h'))}ms` } : {};
}

/** Returns the spec of a `helm` item, or a string with the reason why the deploy item cannot be converted. */
async function helmSpec(config: Part, reading: Reading): Promise<JsonObject | string> {
  const chart = await chartOf(config.get('chart'), reading);
  if (!chart) {
    const source = Object.keys(config.get('chart').map ?? {})[0];
    const fault = source ? `its chart.${source} needs Landscaper's registries` : 'its config names no chart';
    return `${fault}; pass chart.ref, chart.helmChartRepo or chart.archive instead`;
  }
  if (config.get('helmDeployment').value === false) {
    reading.warn(
      'helmDeployment: false is ignored, and the chart is installed as a release',
      config.get('helmDeployment'),
    );
  }
  const { name: release, namespace, createNamespace, values } = config.map ?? {};
  return withoutGaps({ ...chart, release, namespace, createNamespace, values: escapePlaceholders(values ?? null) });
}

async function chartOf(chart: Part, reading: Reading): Promise<JsonObject | undefined> {
  const reference = chart.get('ref').text?.replace(/^oci:\/\//, '');
  if (reference) {
    const [, address = reference, version] = /^([^@]+):([^:/@]+)$/.exec(reference) ?? [];
    return withoutGaps({ chart: `oci://${address}`, version });
  }
  const { helmChartRepoUrl, helmChartName, helmChartVersion } = chart.get('helmChartRepo').as('text').map ?? {};
  if (helmChartName) return withoutGaps({ chart: helmChartName, repo: helmChartRepoUrl, version: helmChartVersion });
  const url = chart.get('archive', 'remote', 'url').text;
  if (url) return { chart: url };
  const raw = chart.get('archive', 'raw');
  if (!raw.text) return undefined;
  const unpack = async (): Promise<Json> => {
    return (await unpackChart(Buffer.from(raw.text ?? '', 'base64'))) as Json;
  };
  return {
    chart: 'archive',
    chartFiles: (await reading.attempt(unpack, { subject: 'chart.archive.raw', part: raw })) ?? {},
  };
}

const withoutGaps = (fields: Record<string, Json | undefined>): JsonObject =>
  Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined && value !== null && value !== ''),
  ) as JsonObject;

function kubernetesSpec(config: Part, reading: Reading): JsonObject | string {
  const entries = reading.list(config.get('manifests'));
  if (entries.length === 0) return 'its config has no manifests; list them under config.manifests';
  const objects: Json[] = [];
  for (const entry of entries) {
    // The first version of this configuration lists bare objects.
    const isBare = entry.get('kind').isPresent;
    const manifest = isBare ? entry : entry.get('manifest');
    const policy = (isBare ? undefined : entry.get('policy').text) ?? 'manage';
    // Leaving such an object out would delete it, and keeping it would overwrite it.
    if (policy !== 'manage' && policy !== 'keep') {
      return `the manifest policy ${quote(policy)} has no equal here; use manage or keep`;
    }
    for (const step of ['annotateBeforeDelete', 'patchBeforeDelete'].filter((name) => entry.get(name).isPresent)) {
      reading.warn(`${step} is ignored`, entry.get(step));
    }
    for (const { object, at } of objectsIn(manifest.value ?? null)) {
      objects.push(reading.from(manifest.get(...at), escapePlaceholders(policy === 'keep' ? kept(object) : object)));
    }
  }
  return { objects };
}

function kept(object: Json): Json {
  const { metadata } = (object ?? {}) as { metadata?: { annotations?: JsonObject } };
  return {
    ...(object as JsonObject),
    metadata: { ...metadata, annotations: { ...metadata?.annotations, [KEEP]: 'true' } },
  };
}
