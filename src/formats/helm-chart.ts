import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import picomatch from 'picomatch';
import { isJsonObject, type JsonObject } from '../model/core/index.js';
import type { FileBundle } from '../model/input/index.js';
import { parseDocuments } from '../support/yaml/index.js';
import { chartMetadata, unpackChart, type WantedChart, wantedCharts } from './common/index.js';
import { describeReadError, displayPath, readFileBundle, readText } from './files/disk.js';
import type { Reading } from './files/reading.js';
import { ENCRYPTED, isEncrypted } from './files/sops.js';

/** Embeds a `helm` spec's values files and local chart. Their paths are relative to `folder`. */
export async function inlineHelm(
  { valuesFiles, ...spec }: JsonObject,
  folder: string,
  reading?: Reading,
): Promise<JsonObject> {
  const paths = [valuesFiles ?? []].flat().map((path) => resolve(folder, String(path)));
  if (paths.length > 0) {
    const inline = spec.values ?? {};
    if (!isJsonObject(inline)) throw new Error('beside valuesFiles, values has to be written out as a map');
    spec.values = [...paths.flatMap((path) => readValues(path, reading)), inline].reduce(mergeValues, {});
  }
  const { chart, postRenderer } = spec;
  if (typeof postRenderer === 'string' && postRenderer.includes('/')) spec.postRenderer = resolve(folder, postRenderer);
  if (typeof chart !== 'string' || spec.repo || spec.chartFiles || !isLocal(chart, folder)) return spec;

  const path = resolve(folder, chart);
  const chartFiles = await readChart(path);
  for (const [name, { base64 }] of Object.entries(chartFiles)) {
    if (/\.ya?ml$/.test(name))
      reading?.noteFile(displayPath(join(path, name)), Buffer.from(base64, 'base64').toString());
  }
  const siblings = new Map<string, FileBundle>();
  if (spec.autoInstall !== 'skip') await addSiblings(path, chartFiles, siblings);
  const files = { chartFiles, ...(siblings.size > 0 && { siblingCharts: Object.fromEntries(siblings) }) };
  return { ...spec, ...(files as JsonObject) };
}

/**
 * Merges values as Helm does: maps key by key, while other values are replaced. Nulls are kept: they unset chart
 * defaults.
 */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const under = merged.get(key);
    merged.set(key, isJsonObject(under) && isJsonObject(value) ? mergeValues(under, value) : value);
  }
  return Object.fromEntries(merged);
}

/** As in Helm, `a/b` is a path if there is one, and otherwise chart `b` of the repository `a`. */
const isLocal = (chart: string, folder: string): boolean =>
  !chart.includes('://') && (/^\.|\.tgz$/.test(chart) || isAbsolute(chart) || existsSync(resolve(folder, chart)));

function faultIn(what: string, path: string, cause: unknown): Error {
  const isUnreadable = (cause as NodeJS.ErrnoException).path !== undefined;
  return new Error(
    isUnreadable ? describeReadError(cause) : `${what} ${displayPath(path)}: ${describeReadError(cause)}`,
  );
}

function readValues(path: string, reading?: Reading): JsonObject[] {
  try {
    const text = readText(path);
    reading?.noteFile(displayPath(path), text);
    const documents = parseDocuments(text);
    if (!documents.every(isJsonObject)) throw new Error('expected a map of values');
    if (documents.some(isEncrypted)) throw new Error(`it ${ENCRYPTED}`);
    return documents;
  } catch (cause) {
    throw faultIn('the values file', path, cause);
  }
}

async function readChart(path: string): Promise<FileBundle> {
  try {
    const files = statSync(path).isDirectory() ? readChartFolder(path) : await unpackChart(readFileSync(path));
    chartMetadata(files);
    return files;
  } catch (cause) {
    throw faultIn('the chart', path, cause);
  }
}

function readChartFolder(folder: string): FileBundle {
  // Checked first, so that a wrong path to a large folder is refused at once.
  if (!existsSync(join(folder, 'Chart.yaml'))) throw new Error('it has no Chart.yaml');
  const ignoreFile = join(folder, '.helmignore');
  const rules = existsSync(ignoreFile) ? readText(ignoreFile) : '';
  const files = readFileBundle(folder, { skip: ignoredBy(rules) });
  // Helm reads no file modes, and they differ between checkouts.
  return Object.fromEntries(Object.entries(files).map(([name, { base64 }]) => [name, { base64 }]));
}

const PLAIN_GLOB = { dot: true, nobrace: true, noextglob: true, nonegate: true, noglobstar: true };

/**
 * Returns a matcher for a `.helmignore`, in which the last matching rule wins. Helm's versions treat `!` differently, so
 * this skips only files that all of them skip. The `.helmignore` is sent too, and Helm applies it again.
 */
function ignoredBy(helmignore: string): (path: string, isFolder: boolean) => boolean {
  const lines = helmignore.split('\n').map((line) => line.trim());
  const rules = [...lines, 'templates/.?*'].flatMap((line) => {
    const [, negated, pattern, folderOnly] = /^(!?)(.*?)(\/?)$/.exec(line) ?? [];
    if (!pattern || line.startsWith('#')) return [];
    if (pattern.includes('**')) throw new Error(`its .helmignore has ${line}, and Helm does not support **`);
    const matches = picomatch(pattern.replace(/^\//, '').replace(/[()|+]/g, '\\$&'), PLAIN_GLOB);
    return [{ negated, folderOnly, matches: (path: string) => matches(pattern.includes('/') ? path : basename(path)) }];
  });
  return (path, isFolder) => {
    const rule = rules.findLast(({ folderOnly, matches }) => (isFolder || !folderOnly) && matches(path));
    return rule !== undefined && !rule.negated;
  };
}

/**
 * Adds the local charts named by Rancher's auto-install annotation. A missing one is no error here: an item may declare
 * it.
 */
async function addSiblings(path: string, files: FileBundle, siblings: Map<string, FileBundle>): Promise<void> {
  for (const wanted of wantedCharts(chartMetadata(files))) {
    const place = placesOf(wanted, path).find((each) =>
      existsSync(each.endsWith('.tgz') ? each : join(each, 'Chart.yaml')),
    );
    if (!place || siblings.has(wanted.name)) continue;
    const sibling = await readChart(place);
    siblings.set(wanted.name, sibling);
    await addSiblings(place, sibling, siblings);
  }
}

/**
 * Where to look for a chart: next to the one that wants it, or in Rancher's layout of `charts/NAME/VERSION` and
 * `assets/NAME/NAME-VERSION.tgz`.
 */
function placesOf({ name, version }: WantedChart, chart: string): string[] {
  const [beside, above] = [dirname(chart), dirname(dirname(chart))];
  if (!version) return [join(beside, name)];
  const archive = `${name}-${version}.tgz`;
  return [join(beside, name), join(beside, archive), join(above, name, version), join(above, name, archive)];
}
