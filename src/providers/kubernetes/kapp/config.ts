// kapp's `Config` documents. They are not applied. Their rules are turned into annotations and settings of the other objects.
import * as z from 'zod';
import { type InputObject, isSecret } from '../../../kube/index.js';
import { formatPointer, type Json, type JsonPath, type Problem, valueAt } from '../../../model/core/index.js';
import { type FlatItem, objectsIn, schemaProblems } from '../../../model/input/index.js';
import { parseDocuments } from '../../../support/yaml/index.js';
import { VERSIONED } from '../versioned/names.js';
import { matchersSchema, type Path, pathSchema } from './matchers.js';

const listOf = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ ...shape, resourceMatchers: matchersSchema })).nullish();

const configSchema = z.object({
  changeGroupBindings: listOf({ name: z.string() }),
  changeRuleBindings: listOf({ rules: z.array(z.string()), ignoreIfCyclical: z.boolean().optional() }),
  diffMaskRules: listOf({}),
  rebaseRules: listOf({
    path: pathSchema.optional(),
    paths: z.array(pathSchema).optional(),
    type: z.string().optional(),
    sources: z.array(z.enum(['new', 'existing'])).optional(),
  }),
});

type Config = z.output<typeof configSchema>;
type RebaseRule = NonNullable<Config['rebaseRules']>[number];

const READ_OR_HARMLESS = [
  'apiVersion',
  'kind',
  'metadata',
  'minimumRequiredVersion',
  ...Object.keys(configSchema.shape),
];

export const isKappConfig = (object: Json): boolean =>
  valueAt(object, ['kind']) === 'Config' && valueAt(object, ['apiVersion']) === 'kapp.k14s.io/v1alpha1';

/** A Config can also be the content of a labelled ConfigMap, which is applied as well. */
function configIn(object: Json): Json | undefined {
  if (isKappConfig(object)) return object;
  if (valueAt(object, ['metadata', 'labels', 'kapp.k14s.io/config']) === undefined) return undefined;
  try {
    return parseDocuments(String(valueAt(object, ['data', 'config.yml'])))[0] ?? null;
  } catch {
    return null;
  }
}

/** Reads the Config documents of each item, by its path. Adds their errors to `problems` and what is ignored to `notes`. */
export function kappConfigs(
  items: FlatItem<{ objects: Json[]; health?: unknown }>[],
  problems: Problem[],
  notes: string[],
  isOffline = false,
): Map<string | undefined, Config[]> {
  const configs = new Map<string | undefined, Config[]>();
  for (const { path, spec, specAt } of items) {
    if (!spec.objects.some((each) => configIn(each) !== undefined || valueAt(each, ['items']))) continue;
    const listAt: JsonPath = path === '' ? specAt : [...specAt, 'objects'];
    const objects = spec.objects.flatMap((each, index) => objectsIn(each, [...listAt, index]));
    const subject = `${path && `${path}: `}kapp's Config`;
    const hasVersions = objects.some(
      ({ object }) => valueAt(object, ['metadata', 'annotations', VERSIONED]) !== undefined,
    );
    if (objects[0] && objects.every(({ object }) => isKappConfig(object))) {
      problems.push({
        message: `${subject} is all that there is; add the manifests that it is for`,
        at: [objects[0].at],
      });
    }
    for (const { object, at } of objects) {
      const value = configIn(object);
      if (value === undefined) continue;
      const { data, error } = configSchema.safeParse(value);
      if (error) problems.push(...schemaProblems(error, { schema: configSchema, value, at, subject }));
      if (!data) continue;
      configs.set(path, [...(configs.get(path) ?? []), data]);
      const rules = (data.rebaseRules ?? []).flatMap((rule, index) =>
        keptFields(rule) ? [] : `rebaseRules[${index}]`,
      );
      // A rule that removes a field protects no live value. Any other may, and an apply would overwrite that.
      const index = (data.rebaseRules ?? []).findIndex(
        (rule) => rule.type !== 'remove' && rule.sources?.join() !== 'new' && !keptFields(rule),
      );
      if (index >= 0 && !isOffline) {
        const advice = 'write it as a copy of a path, list its fields under ignoreFields, or remove it';
        problems.push({ message: `${subject}: Coppice cannot follow rebaseRules[${index}]; ${advice}`, at: [at] });
      }
      // Without them, an object that has failed could count as ready, and its predecessor be deleted.
      if (valueAt(value as Json, ['waitRules', 0]) && !spec.health && !isOffline) {
        const advice = 'give its item health rules that say the same, or remove them';
        problems.push({ message: `${subject}: Coppice cannot follow waitRules; ${advice}`, at: [at] });
      }
      // Without them, a referrer would name an object that exists only under the names of its versions.
      if (valueAt(value as Json, ['templateRules', 0]) && hasVersions && !isOffline) {
        const advice = 'remove them, and turn versioning off for the objects that they are for';
        problems.push({ message: `${subject}: Coppice cannot follow templateRules; ${advice}`, at: [at] });
      }
      const ignored = [...Object.keys(value ?? {}).filter((key) => !READ_OR_HARMLESS.includes(key)), ...rules];
      if (ignored.length > 0) notes.push(`${subject}: Coppice does not follow ${ignored.join(', ')}.`);
    }
  }
  return configs;
}

/** Returns the JSON pointers of the fields whose live value a rebase rule keeps, or undefined if it cannot be followed. */
function keptFields({ type, sources, path, paths = [] }: RebaseRule): string[] | undefined {
  if (type !== 'copy' || !sources?.includes('existing')) return undefined;
  // `[new, existing]` keeps a live value only where the manifest has none, and so does every server-side apply.
  if (sources[0] === 'new') return [];
  const pointers = [...(path ? [path] : []), ...paths].map(pointerOf);
  return pointers.includes(undefined) ? undefined : (pointers as string[]);
}

function pointerOf(path: Path): string | undefined {
  const steps = path.map((step) => (typeof step === 'string' ? step : step.allIndexes ? '*' : step.index));
  return steps.length === 0 || steps.includes(undefined) ? undefined : formatPointer(steps as JsonPath);
}

/** Writes the bindings that match an object as annotations, so that they are recorded with it and outlive the Config. */
export function withBindings(declared: InputObject, configs: Config[] | undefined): InputObject {
  if (!configs) return declared;
  const groups = configs.flatMap(({ changeGroupBindings }) => changeGroupBindings ?? []);
  const rules = configs
    .flatMap(({ changeRuleBindings }) => changeRuleBindings ?? [])
    .filter(({ resourceMatchers }) => resourceMatchers(declared))
    .flatMap(({ rules, ignoreIfCyclical }) => rules.map((rule) => [ignoreIfCyclical ? 'if-acyclic' : 'bound', rule]));
  const annotations = [
    ...groups
      .filter(({ resourceMatchers }) => resourceMatchers(declared))
      .map(({ name }, index) => [`kapp.k14s.io/change-group.bound-${index}`, name]),
    ...rules.map(([suffix, rule], index) => [`kapp.k14s.io/change-rule.${suffix}-${index}`, rule]),
  ];
  return annotations.length > 0 ? withAnnotations(declared, Object.fromEntries(annotations)) : declared;
}

export function withAnnotations(declared: InputObject, annotations: Record<string, string>): InputObject {
  const { object } = declared;
  const metadata = { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } };
  return { ...declared, object: { ...object, metadata } };
}

/** Marks an object in which a rule masks something. A Secret's values are masked anyway. */
export function withDiffMasks(declared: InputObject, configs: Config[] | undefined): InputObject {
  const isMasked = configs?.some(({ diffMaskRules }) => diffMaskRules?.some((rule) => rule.resourceMatchers(declared)));
  if (!isMasked || isSecret(declared.object)) return declared;
  return { ...declared, settings: { ...declared.settings, hidesDiff: true } };
}

/** Adds the fields that rebase rules keep to those that the object ignores. */
export function withRebaseRules(declared: InputObject, configs: Config[] | undefined): InputObject {
  const rules = configs?.flatMap(({ rebaseRules }) => rebaseRules ?? []) ?? [];
  const kept = rules.flatMap((rule) => (rule.resourceMatchers(declared) && keptFields(rule)) || []);
  if (kept.length === 0) return declared;
  const ignore = [...new Set([...(declared.settings?.ignore ?? []), ...kept])].sort();
  return { ...declared, settings: { ...declared.settings, ignore } };
}
