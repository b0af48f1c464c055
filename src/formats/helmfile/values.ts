import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Json, type JsonObject, type JsonPath, withValue } from '../../model/core/index.js';
import { readText } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import type { Part } from '../files/yaml-file.js';
import { mergeValues } from '../helm-chart.js';

/** Returns a release's `values` list with helmfile's rendering of each file in place of its name. */
export type EmbedValues = (release: Part) => Promise<Json[]>;

const isRemote = (path: string): boolean => /::|:\/\//.test(path);

/** Whether only helmfile can produce the content of this values file. */
export const needsHelmfile = (path: string): boolean => path.endsWith('.gotmpl') || isRemote(path);

/** Merges a release's `values`, `set` and `setString` in the order in which Helm would get them. */
export async function valuesOf(release: Part, embed: EmbedValues, reading: Reading): Promise<JsonObject> {
  let values = (await layersOf(release, embed, reading)).reduce(mergeValues, {});
  for (const entry of [...reading.list(release.get('set')), ...reading.list(release.get('setString'))]) {
    const name = entry.get('name').text;
    const { value, values: list, file } = entry.as('text').map ?? {};
    const written = file ? readText(resolve(release.file.folder, String(file))) : (value ?? list);
    const isTyped = !file && entry.path.at(-2) === 'set';
    if (!name) reading.problem('set: expected a name, and value, values or file', entry);
    else if (written === undefined) checkEmptyEntry(entry, reading);
    else values = withValue(values, stepsOf(name), isTyped ? typed(written) : written) as JsonObject;
  }
  if (/"ref\+\w+:\/\//.test(JSON.stringify(values))) {
    throw new Error('its values have a ref+ secret, which only helmfile can look up; pass the value itself');
  }
  return values;
}

/** helmfile skips a `set` entry whose value is empty, and `helmfile build` prints it with only its name. */
function checkEmptyEntry(entry: Part, reading: Reading): void {
  if (entry.children.length > 1) reading.problem('set: expected a name, and value, values or file', entry);
}

async function layersOf(release: Part, embed: EmbedValues, reading: Reading): Promise<JsonObject[]> {
  const prefix = release.get('valuesPathPrefix').text ?? '';
  const pathOf = (name: string): string => resolve(release.file.folder, prefix + name);
  const mayLack = /^(Info|Warn|Debug)$/.test(release.get('missingFileHandler').text ?? '');
  const entries = reading
    .list(release.get('values'))
    .filter(({ text }) => !mayLack || !text || isRemote(text) || existsSync(pathOf(text)));
  const layers: JsonObject[] = [];
  for (const [index, entry] of entries.entries()) {
    if (entry.text && needsHelmfile(entry.text)) {
      if (!isRemote(entry.text)) checkOneDocument(pathOf(entry.text), entry.text);
      const embedded = await embed(release);
      if (embedded.length !== entries.length) throw new Error('helmfile skipped one of its values files; remove it');
      layers.push((embedded[index] ?? {}) as JsonObject);
      continue;
    }
    for (const layer of entry.text ? (await reading.readFile(pathOf(entry.text))).documents() : [entry]) {
      if (layer.map) layers.push(layer.map);
      else reading.problem('values: expected a map, or the name of a file that has one', layer);
    }
  }
  return layers;
}

/** Helm merges all documents of a values file, but `helmfile build` embeds only the first. */
function checkOneDocument(path: string, name: string): void {
  const documents = readText(path).split(/^---[ \t\r]*$/m);
  if (documents.filter((text) => /^[^\s#{]/m.test(text)).length > 1) {
    throw new Error(`${name} has several YAML documents; put each in a file of its own`);
  }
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
