// Compares what two revisions declare. It reads only the store, and renders no chart.

import { isJsonObject, type Json, type JsonObject, stringsIn, valueAt } from '../../model/core/index.js';
import { type FlatItem, objectsIn, secretValuesIn } from '../../model/input/index.js';
import type { Request, RevisionDiff } from '../../model/run/index.js';
import type { Providers } from '../../providers/contract/index.js';
import { readRevisions, type StoredRevision } from '../../store/index.js';
import { hashOf } from '../../support/index.js';
import { inputOf } from '../lifecycle/compare-revisions.js';
import type { Input } from '../planning/input.js';
import { secretParameters } from '../planning/secret-values.js';
import { letTimersRun } from '../planning/timers.js';
import { flattenInput } from '../planning/update.js';
import type { Runtime } from '../runtime.js';
import { maskingDiffer } from './masked-diff.js';
import { Refused, unknownInstallation } from './refused.js';

export async function diff(runtime: Runtime, request: Request<'diff'>): Promise<RevisionDiff> {
  const all = await readRevisions(runtime.store.db, request.installation);
  const newest = all.at(-1);
  if (!newest) throw unknownInstallation(request.installation);
  const { from, to = newest.number } = request;
  const [before, after] = [await inputAt(runtime, all, from), await inputAt(runtime, all, to)];
  return { from, to, diffs: await diffInputs(runtime.providers, before, after) };
}

const refusal = (message: string): Refused => new Refused({ problems: [{ code: 'unknown-revision', message }] });

async function inputAt(runtime: Runtime, all: StoredRevision[], wanted: number): Promise<Input> {
  const revision = all.find(({ number }) => number === wanted);
  if (!revision) throw refusal(`there is no revision ${wanted}; "coppice revisions" shows those there are`);
  if (!revision.hasDeclaration)
    throw refusal(`revision ${wanted} is from a version of Coppice that did not keep declarations`);
  const input = await inputOf(runtime, revision.row);
  if (input.options.only) throw refusal(`revision ${wanted} has --only and has not begun, so it is not whole`);
  const { namespace = input.options.namespace, context = input.options.context } = revision;
  return { ...input, options: { ...input.options, namespace, context } };
}

export async function diffInputs(providers: Providers, ...inputs: [Input, Input]): Promise<RevisionDiff['diffs']> {
  const [before, after] = [declaredBy(providers, inputs[0]), declaredBy(providers, inputs[1])];
  const maskedDiff = maskingDiffer([...before.secrets, ...after.secrets]);
  const diffs: RevisionDiff['diffs'] = [];
  for (const item of new Set([...before.parts.keys(), ...after.parts.keys()])) {
    const text = await maskedDiff(item, before.parts.get(item), after.parts.get(item));
    await letTimersRun();
    const isHidden = before.hidden.has(item) || after.hidden.has(item);
    if (text)
      diffs.push({ item, diff: isHidden ? `${item}: no diff, since its item has kapp's diffMaskRules\n` : text });
  }
  return diffs;
}

/** Each item and each plain object by its name, with the parameters filled in. */
function declaredBy(
  providers: Providers,
  input: Input,
): { parts: Map<string, Json>; secrets: string[]; hidden: Set<string> } {
  const flat = flattenInput(providers, input);
  const [problem] = flat.problems;
  if (problem) throw refusal(`this worker cannot read the revision: ${problem.message}`);
  const { namespace, createNamespace } = input.options;
  const parts = new Map<string, Json>([['the options', defined({ namespace, createNamespace })]]);
  const secrets = [secretParameters(flat)];
  const hidden = new Set<string>();
  for (const item of flat.items) {
    const { path, type, spec } = item;
    if (type !== 'kubernetes') {
      secrets.push(secretValuesIn(spec), stringsIn(spec && providers.get(type)?.secrets?.(spec)));
      parts.set(path, { ...fieldsOf(item), [type]: withoutFiles(spec) });
      continue;
    }
    const { objects, ...settings } = spec as JsonObject;
    parts.set(path || 'the manifests', { ...fieldsOf(item), [type]: settings });
    const all = [objects ?? []].flat().flatMap((each) => objectsIn(each));
    // Only the provider can tell which objects these rules match.
    const hasMasks = JSON.stringify(all).includes('diffMaskRules');
    for (const { object } of all) {
      const of = (field: string): Json | undefined => valueAt(object, ['metadata', field]);
      const words = [path, valueAt(object, ['kind']), of('namespace'), of('name') ?? of('generateName')];
      let name = words.filter(Boolean).join('/');
      // Kinds of two groups may have one name.
      while (parts.has(name)) name += "'";
      parts.set(name, object);
      if (hasMasks) hidden.add(name);
      secrets.push(secretValuesIn(object));
    }
  }
  return { parts, secrets: secrets.flat(), hidden };
}

const defined = (fields: object): JsonObject => JSON.parse(JSON.stringify(fields));

function fieldsOf(item: FlatItem): JsonObject {
  const { id, context, onOrphan, attempts, timeoutMs, graceMs, deleteFirst, needs, imports } = item;
  const dependsOn = needs.length > 0 ? needs.map(({ path }) => path) : undefined;
  const sources = Object.entries(imports).map(([name, { item, path }]) => `${name}: ${path.join('.')} of ${item}`);
  const fields = { id, context, onOrphan, attempts, timeoutMs, graceMs, deleteFirst, dependsOn };
  return defined({ ...fields, imports: sources.length > 0 ? sources : undefined });
}

/** A file of a chart or a command may have a secret that no name gives away, so only its hash is shown. */
function withoutFiles(value: Json): Json {
  if (!isJsonObject(value)) return value;
  if (typeof value.base64 === 'string') return `a file with the hash ${hashOf(value).slice(0, 12)}`;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withoutFiles(inner)]));
}
