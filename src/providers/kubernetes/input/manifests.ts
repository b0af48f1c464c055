import * as z from 'zod';
import { healthSchema, hookOf, ignoreFieldsSchema, type KubeObject, withoutServerFields } from '../../../kube/index.js';
import { isJsonObject, type Json, type JsonPath, type Problem } from '../../../model/core/index.js';
import { type FlatItem, importsUsedIn, objectsIn, schemaProblems } from '../../../model/input/index.js';
import { isKappConfig } from '../kapp/config.js';

const NO_IMPORT = 'cannot use an import, since it is part of the identity; use a parameter';

const identityText = z.string().refine((text) => !text.includes('${{') || importsUsedIn(text).length === 0, {
  error: NO_IMPORT,
  abort: true,
});

const namespaceSchema = identityText.regex(
  /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/,
  'expected at most 63 lower-case letters, digits and hyphens',
);

export const specSchema = z.strictObject({
  objects: z.array(z.custom<Json>(), {
    error: ({ input }) => (input === undefined ? undefined : 'expected a list of Kubernetes objects'),
  }),
  namespace: namespaceSchema.optional(),
  createNamespace: z.boolean().optional().describe('Create the Namespaces that the objects need. They then stay.'),
  ignoreFields: ignoreFieldsSchema.optional(),
  health: healthSchema.optional(),
  replace: z.boolean().optional().describe('Delete an object and create it again if an immutable field changes.'),
  files: z.never('only the coppice command and client read files; send their content as "objects"').optional(),
  kustomize: z.never('only the coppice command and client run kustomize; send its output as "objects"').optional(),
});

export type ManifestsSpec = z.output<typeof specSchema>;

/** Labels or annotations. One import may stand for the whole map. */
const textMap = z
  .union([z.record(z.string(), z.string().nullable()), z.string().includes('${{', 'expected a map')])
  .nullish();

const objectSchema = z.object({
  apiVersion: identityText.regex(
    /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[a-z][-a-z0-9]*$/,
    'expected v1 or group/version',
  ),
  kind: identityText.regex(/^[A-Za-z][-A-Za-z0-9]*$/, 'expected a kind, such as ConfigMap'),
  metadata: z.object({
    // Each kind has further rules for names. These apply to all kinds, because the name becomes part of a URL.
    name: identityText.regex(/^(?!\.\.?$)[^/%]+$/, 'cannot be empty, "." or "..", or hold "/" or "%"'),
    namespace: namespaceSchema.nullish(),
    labels: textMap,
    annotations: textMap,
  }),
});

export interface Manifest {
  object: KubeObject;
  at: JsonPath;
}

/** Returns an item's valid objects, with `List` kinds flattened. Adds the errors of invalid objects to `problems`. */
export function manifestsOf(item: FlatItem<ManifestsSpec>, problems: Problem[]): Manifest[] {
  const manifests: Manifest[] = [];
  // Plain manifests have no item around them, so their position has no `objects` key.
  const listAt = item.path === '' ? item.specAt : [...item.specAt, 'objects'];
  for (const { object: value, at } of item.spec.objects.flatMap((each, index) => objectsIn(each, [...listAt, index]))) {
    if (isKappConfig(value)) continue;
    const { error } = objectSchema.safeParse(withHookName(value));
    if (!error) manifests.push({ object: withoutServerFields(value as KubeObject), at });
    else problems.push(...schemaProblems(error, { schema: objectSchema, value, at, subject: subjectOf(item, value) }));
  }
  return manifests;
}

/** Only a hook may leave its name to `generateName`, since any other object has to be found again by its name. */
function withHookName(value: Json): Json {
  const metadata = isJsonObject(value) && value.metadata;
  if (!isJsonObject(metadata) || metadata.name || !hookOf(value as KubeObject)) return value;
  return { ...(value as KubeObject), metadata: { ...metadata, name: metadata.generateName ?? null } };
}

function subjectOf(item: FlatItem<ManifestsSpec>, value: Json): string {
  const { kind, metadata } = (value ?? {}) as Partial<KubeObject>;
  const name = [item.path, kind, metadata?.name].filter((part) => part && typeof part === 'string').join('/');
  return name || 'a manifest';
}
