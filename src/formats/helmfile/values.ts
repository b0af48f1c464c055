import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Json, type JsonObject, type JsonPath, valueAt, withValue } from '../../model/core/index.js';
import { readText } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import { YamlFile, type YamlNode } from '../files/yaml-file.js';
import { mergeValues } from '../helm-chart.js';
import type { ReleaseId } from './record-values.js';

/** Returns the text of each values file that helmfile gives Helm for a release. */
export type EmbedValues = (release: ReleaseId) => Promise<string[]>;

/** Whether only helmfile can produce the content of this values file: it is a template, remote, or a pattern. */
export const needsHelmfile = (path: string): boolean => path.endsWith('.gotmpl') || /::|:\/\/|[*?[]/.test(path);

/** Merges a release's `values`, `set` and `setString` in the order in which Helm would get them. */
export async function valuesOf(
  release: YamlNode,
  embed: () => Promise<string[]>,
  reading: Reading,
): Promise<{ values: JsonObject; setIntegers: JsonObject }> {
  const integers: { steps: JsonPath; text: string }[] = [];
  let values = (await layersOf(release, embed, reading)).reduce(mergeValues, {});
  for (const entry of [...reading.list(release.get('set')), ...reading.list(release.get('setString'))]) {
    const name = entry.get('name').text;
    const { value, values: list, file } = entry.as('text').map ?? {};
    const written = file ? readText(resolve(release.file.folder, String(file))) : (value ?? list);
    const isTyped = entry.path.at(-2) === 'set';
    if (!name) reading.problem('set: expected a name, and value, values or file', entry);
    else if (written === undefined) checkEmptyEntry(entry, reading);
    else values = withValue(values, stepsOf(name), file ? written : asHelmReads(written, isTyped)) as JsonObject;
    if (name && isTyped && !file) integers.push(...integersIn(stepsOf(name), written));
  }
  if (/"ref\+\w+:\/\//.test(JSON.stringify(values))) {
    throw new Error('its values have a ref+ secret, which only helmfile can look up; pass the value itself');
  }
  // A later entry may have put something else in an integer's place.
  const standing = integers.filter(({ steps, text }) => valueAt(values, steps) === asHelmReads(text, true));
  return {
    values,
    setIntegers: Object.fromEntries(standing.map(({ steps, text }) => [nameOf(steps), `${BigInt(text)}`])),
  };
}

const INTEGER = /^(0|[-+]\d+|[1-9]\d*)$/;

/** Helm makes these an int64, which a template prints and compares otherwise than the float64 of a values file. */
function integersIn(steps: JsonPath, written: Json | undefined): { steps: JsonPath; text: string }[] {
  if (Array.isArray(written)) return written.flatMap((each, index) => integersIn([...steps, index], each));
  const isInteger = typeof written === 'string' && INTEGER.test(written);
  return isInteger && BigInt.asIntN(64, BigInt(written)) === BigInt(written) ? [{ steps, text: written }] : [];
}

const nameOf = (steps: JsonPath): string =>
  steps
    .map((step, index) =>
      typeof step === 'number' ? `[${step}]` : `${index > 0 ? '.' : ''}${step.replace(/[\\.,=[]/g, '\\$&')}`,
    )
    .join('');

/** helmfile skips a `set` entry whose value is empty, and `helmfile build` prints it with only its name. */
function checkEmptyEntry(entry: YamlNode, reading: Reading): void {
  if (entry.children.length > 1) reading.problem('set: expected a name, and value, values or file', entry);
}

async function layersOf(release: YamlNode, embed: () => Promise<string[]>, reading: Reading): Promise<JsonObject[]> {
  const entries = reading.list(release.get('values'));
  const layers = entries.some(({ text = '' }) => needsHelmfile(text))
    ? (await embed()).flatMap((text) => rendered(text, release, reading))
    : await readLayers(release, entries, reading);
  for (const layer of layers.filter(({ map }) => !map)) {
    reading.problem('values: expected a map, or the name of a file that has one', layer);
  }
  return layers.map(({ map = {} }) => map);
}

function rendered(text: string, release: YamlNode, reading: Reading): YamlNode[] {
  reading.charge(text.length, 'the values that helmfile rendered');
  return new YamlFile(text, release.file.folder, () => release.get('values').where()).documents();
}

async function readLayers(release: YamlNode, entries: YamlNode[], reading: Reading): Promise<YamlNode[]> {
  const prefix = release.get('valuesPathPrefix').text ?? '';
  const mayLack = /^(Info|Warn|Debug)$/.test(release.get('missingFileHandler').text ?? '');
  const layers: YamlNode[] = [];
  for (const entry of entries) {
    const path = entry.text && resolve(release.file.folder, prefix + entry.text);
    if (!path) layers.push(entry);
    else if (!mayLack || existsSync(path)) layers.push(...(await reading.readFile(path)).documents());
  }
  return layers;
}

/** Parses a name as Helm's `--set` does: `a.b` nests, `\.` is a literal dot, and `[0]` is a list index. */
const stepsOf = (name: string): JsonPath =>
  [...name.matchAll(/\[(\d{1,4})\]|(?:\\.|[^.[\\])+/g)].map(([step, index]) =>
    index === undefined ? step.replace(/\\(.)/g, '$1') : Number(index),
  );

/** Reads a value as Helm does from its command line. Under `--set`, booleans, null and integers get their type. */
function asHelmReads(value: Json, isTyped: boolean): Json {
  if (Array.isArray(value)) return value.map((each) => asHelmReads(each, isTyped));
  if (typeof value !== 'string') return value;
  // helmfile escapes only commas and braces, so Helm takes any other backslash for an escape.
  const text = value.replace(/[{},]/g, '\\$&').replace(/\\(.?)/gs, '$1');
  if (!isTyped) return text;
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase());
  return INTEGER.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : text;
}
