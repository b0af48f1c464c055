import { resolve } from 'node:path';
import type { Json, JsonObject, JsonPath } from '../model/core/index.js';
import { withValue } from '../model/core/index.js';
import { escapePlaceholders, quote } from '../model/input/index.js';
import { inlineHelm, mergeValues } from './helm-chart.js';
import { checkDocument, isSupported } from './helmfile-keys.js';
import type { Reading } from './reading.js';
import type { Part } from './yaml-file.js';

interface Release {
  part: Part;
  name: string;
  namespace: string;
  context: string;
  /** The name of its item. */
  item: string;
}

const idOf = (context: string, namespace: string, name: string): string => `${context}/${namespace}/${name}`;

/** Converts a helmfile's documents into an installation with one `helm` item for each release. */
export async function convertHelmfile(documents: Part[], reading: Reading): Promise<JsonObject> {
  const all = (key: string): Part[] => documents.flatMap((document) => reading.list(document.get(key)));
  for (const document of documents) checkDocument(document, reading);
  const repositories = new Map(all('repositories').map((repository) => [repository.get('name').text, repository]));
  /** Finds a top-level field in the release's file. If several documents set it, the last one wins. */
  const ofFile = (release: Part, ...path: string[]): Part | undefined =>
    documents.findLast((document) => document.file === release.file && document.get(...path).isPresent)?.get(...path);
  const setting = (release: Part, key: string): Part | undefined =>
    release.get(key).isPresent ? release.get(key) : ofFile(release, 'helmDefaults', key);

  const releases = all('releases').map((part): Release => {
    const [name = '', namespace = '', context = ''] = [
      part.get('name'),
      ofFile(part, 'namespace') ?? part.get('namespace'),
      ofFile(part, 'kubeContext') ?? setting(part, 'kubeContext'),
    ].map((field) => field?.as('text').text);
    return { part, name, namespace, context, item: name };
  });
  nameItems(releases);
  const byId = new Map(releases.map((release) => [idOf(release.context, release.namespace, release.name), release]));
  const names = new Set(releases.map(({ name }) => name));

  const items: Json[] = [];
  for (const release of releases) {
    const { part, name, namespace, context } = release;
    const subject = `release ${quote(name)}`;
    const dependsOn = reading.list(part.get('needs')).flatMap((need) => {
      // Read from the right, since a context may have slashes.
      const [wanted = '', ...rest] = String(need.value).split('/').reverse();
      const found = byId.get(
        idOf(rest.length > 1 ? rest.slice(1).reverse().join('/') : context, rest[0] ?? namespace, wanted),
      );
      if (found || !names.has(wanted)) return found?.item ?? wanted;
      return (
        reading.problem(
          `${subject}: needs ${quote(String(need.value))}, which is in another namespace or context; write it as namespace/name`,
          need,
        ) ?? []
      );
    });
    const { installed = true } = part.map ?? {};
    if (typeof installed !== 'boolean')
      reading.problem(`${subject}: installed must be true or false`, part.get('installed'));
    const item: JsonObject = { name: release.item, dependsOn: reading.from(part.get('needs'), dependsOn), helm: {} };
    items.push(reading.from(part, item));
    if (installed !== true) item.when = false;
    else if (isSupported(part, subject, reading)) {
      const timeout = setting(part, 'timeout')?.value;
      if (timeout) item.timeout = `${timeout}s`;
      const own = { release: name, ...(namespace && { namespace }), ...(context && { context }) };
      const createNamespace = setting(part, 'createNamespace')?.value ?? true;
      const convert = async (): Promise<JsonObject> => {
        const values = escapePlaceholders(await valuesOf(part, reading));
        return inlineHelm(
          { ...chartOf(part, repositories, reading), ...own, createNamespace, values },
          part.file.folder,
        );
      };
      item.helm = reading.from(part, (await reading.attempt(convert, { subject, part })) ?? {});
    }
  }
  return reading.from(documents[0] as Part, { items });
}

/** Appends `@namespace`, then `@context`, to item names that collide. This does not change a release's identity. */
function nameItems(releases: Release[]): void {
  for (const field of ['namespace', 'context'] as const) {
    const counts = new Map<string, number>();
    for (const { item } of releases) counts.set(item, (counts.get(item) ?? 0) + 1);
    for (const release of releases.filter((each) => counts.get(each.item) !== 1 && each[field])) {
      release.item += `@${release[field].replaceAll('/', '-')}`;
    }
  }
}

function chartOf(release: Part, repositories: Map<string | undefined, Part>, reading: Reading): JsonObject {
  const chart = release.get('chart').text ?? '';
  const version = release.get('version').as('text').text;
  const [alias, ...name] = chart.split('/');
  const repository = name.length > 0 ? repositories.get(alias) : undefined;
  const { url, oci, username, plainHttp = release.get('plainHttp').value } = repository?.map ?? {};
  const common = { ...(version && { version }), ...(plainHttp === true && { plainHttp }) };
  if (!repository || typeof url !== 'string') return { chart, ...common };
  if (username)
    reading.warn("the repository's credentials are not sent; the worker's Helm must be logged in", repository);
  if (oci || url.startsWith('oci://'))
    return { chart: `oci://${url.replace(/^oci:\/\/|\/$/g, '')}/${name.join('/')}`, ...common };
  return username ? { chart, ...common } : { chart: name.join('/'), repo: url, ...common };
}

async function valuesOf(release: Part, reading: Reading): Promise<JsonObject> {
  let values: JsonObject = {};
  for (const entry of reading.list(release.get('values'))) {
    const layers = entry.text
      ? (await reading.readFile(resolve(release.file.folder, entry.text))).documents()
      : [entry];
    for (const layer of layers) {
      if (layer.map) values = mergeValues(values, layer.map);
      else reading.problem('values: expected a map, or the name of a file that has one', layer);
    }
  }
  for (const entry of [...reading.list(release.get('set')), ...reading.list(release.get('setString'))]) {
    const name = entry.get('name').text;
    const { value, values: list } = entry.as('text').map ?? {};
    const written = value ?? list;
    if (!name || written === undefined) reading.problem('set: expected name and value; use values for a file', entry);
    else
      values = withValue(values, stepsOf(name), entry.path.at(-2) === 'set' ? typed(written) : written) as JsonObject;
  }
  return values;
}

/** Parses a name as Helm's `--set` does: `a.b` nests, `\.` is a literal dot, and `[0]` is a list index. */
const stepsOf = (name: string): JsonPath =>
  [...name.matchAll(/\[(\d{1,4})\]|(?:\\.|[^.[\\])+/g)].map(([step, index]) =>
    index === undefined ? step.replace(/\\(.)/g, '$1') : Number(index),
  );

/** Converts a value as Helm's `--set` does: booleans, null and integers get their type, and the rest stays text. */
function typed(value: Json): Json {
  if (Array.isArray(value)) return value.map(typed);
  const isTyped = typeof value === 'string' && /^(true|false|null|0|-?[1-9]\d{0,14})$/i.test(value);
  return isTyped ? JSON.parse(value.toLowerCase()) : value;
}
