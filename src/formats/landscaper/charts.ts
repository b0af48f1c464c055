import type { Json, JsonObject } from '../../model/core/index.js';
import { unpackChart } from '../common/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import { inlineHelm } from '../helm-chart.js';
import { localPathOf } from './components.js';
import { type Conversion, withoutGaps } from './conversion.js';
import { resourceOfKey } from './functions.js';
import { Unknown } from './value.js';

/** Converts the `chart` of a Helm deploy item into the fields of a `helm` item. Returns undefined if it needs a registry. */
export async function chartOf(chart: YamlNode, conversion: Conversion): Promise<JsonObject | undefined> {
  const { reading } = conversion;
  const reference = chart.get('ref').text;
  if (reference) return inRegistry(reference);
  const { helmChartRepoUrl, helmChartName, helmChartVersion } = chart.get('helmChartRepo').as('text').map ?? {};
  if (helmChartName) return withoutGaps({ chart: helmChartName, repo: helmChartRepoUrl, version: helmChartVersion });
  const url = chart.get('archive', 'remote', 'url').text;
  if (url) return { chart: url };
  const raw = chart.get('archive', 'raw');
  if (raw.text) {
    const unpack = async (): Promise<Json> => (await unpackChart(Buffer.from(raw.text ?? '', 'base64'))) as Json;
    const chartFiles = await reading.attempt(unpack, { subject: 'chart.archive.raw', node: raw });
    return { chart: 'archive', chartFiles: chartFiles ?? {} };
  }
  const resource = resourceOf(chart, conversion);
  return resource && chartOfResource(resource, conversion);
}

function inRegistry(reference: string): JsonObject {
  const plain = reference.replace(/^oci:\/\//, '');
  const [, address = plain, version] = /^([^@]+):([^:/@]+)$/.exec(plain) ?? [];
  return withoutGaps({ chart: `oci://${address}`, version });
}

/** The component resource that `resourceRef` or `fromResource` names. */
function resourceOf(chart: YamlNode, conversion: Conversion): YamlNode | undefined {
  const key = chart.get('resourceRef').text;
  if (key) return resourceOfKey(key, conversion);
  const { components } = conversion;
  const from = chart.get('fromResource');
  const component = from.get('inline', 'component').map
    ? from.get('inline', 'component')
    : components.find(from.get('ref'));
  const found = components.resource(component, `cd://resources/${from.get('resourceName').text}`);
  return found instanceof Unknown ? undefined : found.resource;
}

async function chartOfResource(resource: YamlNode, { reading }: Conversion): Promise<JsonObject | undefined> {
  const path = localPathOf(resource);
  if (path) {
    const local = await reading.attempt(() => inlineHelm({ chart: path }, '.'), { subject: 'input', node: resource });
    reading.charge(JSON.stringify(local ?? {}).length, path);
    return local ?? {};
  }
  const source = resource.get(resource.get('input').isPresent ? 'input' : 'access').as('text');
  const [image, repo] = [source.get('imageReference').text, source.get('helmRepository').text];
  if (!repo) return image ? inRegistry(image) : undefined;
  const named = source.get('helmChart').text ?? source.get('path').text ?? '';
  const [chart, version = source.get('version').text] = named.split(':');
  return withoutGaps({ chart, repo, version });
}
