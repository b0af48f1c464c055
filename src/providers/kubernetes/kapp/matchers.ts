import * as z from 'zod';
import { annotationsOf, type InputObject } from '../../../kube/index.js';
import { type Json, valueAt } from '../../../model/core/index.js';

/** A path in kapp's Config: map keys, and selectors for the entries of a list. */
export const pathSchema = z.array(
  z.union([
    z.string(),
    z.object({ allIndexes: z.boolean().optional(), index: z.int().optional(), regex: z.string().optional() }),
  ]),
);

export type Path = z.output<typeof pathSchema>;

export type Matches = (object: InputObject) => boolean;

/** The API groups that kapp does not count as custom resources. */
const BUILT_IN = new RegExp(
  '^(|apps|autoscaling|batch|extensions|policy|(admissionregistration|apiextensions|apiregistration|authentication|' +
    'authorization|certificates|coordination|discovery|events|flowcontrol\\.apiserver|internal\\.apiserver|metrics|' +
    'migration|networking|node|rbac\\.authorization|scheduling|storage)\\.k8s\\.io)$',
);

const text = z.string().default('');
const texts = z.array(z.string()).nullish();

/** Parses the settings of one kind of matcher into its test. */
const matcher = <Shape extends z.ZodRawShape>(
  shape: Shape,
  test: (settings: z.output<z.ZodObject<Shape>>, object: InputObject) => boolean,
): z.ZodType<Matches | undefined> =>
  z
    .object(shape)
    .transform((settings) => (object: InputObject) => test(settings, object))
    .optional();

const matcherSchema: z.ZodType<Matches> = z.lazy(() =>
  z
    .strictObject({
      allMatcher: matcher({}, () => true),
      anyMatcher: matcher({ matchers: z.array(matcherSchema) }, ({ matchers }, object) =>
        matchers.some((each) => each(object)),
      ),
      andMatcher: matcher({ matchers: z.array(matcherSchema) }, ({ matchers }, object) =>
        matchers.every((each) => each(object)),
      ),
      notMatcher: matcher({ matcher: matcherSchema }, (settings, object) => !settings.matcher(object)),
      apiGroupKindMatcher: matcher(
        { apiGroup: text, kind: text },
        ({ apiGroup, kind }, { ref }) => ref.group === apiGroup && ref.kind === kind,
      ),
      apiVersionKindMatcher: matcher(
        { apiVersion: text, kind: text },
        ({ apiVersion, kind }, { object }) => object.apiVersion === apiVersion && object.kind === kind,
      ),
      kindNamespaceNameMatcher: matcher(
        { kind: text, namespace: text, name: text },
        ({ kind, namespace, name }, { ref }) => ref.kind === kind && ref.namespace === namespace && ref.name === name,
      ),
      hasAnnotationMatcher: matcher({ keys: texts }, ({ keys }, { object }) =>
        (keys ?? []).every((key) => Object.hasOwn(annotationsOf(object), key)),
      ),
      hasNamespaceMatcher: matcher({ names: texts }, ({ names }, { ref }) =>
        names?.length ? names.includes(ref.namespace) : ref.namespace !== '',
      ),
      customResourceMatcher: matcher({}, (_, { ref }) => !BUILT_IN.test(ref.group)),
      emptyFieldMatcher: matcher({ path: pathSchema }, ({ path }, { object }) => isEmptyAt(object, path)),
    })
    .refine((kinds) => Object.keys(kinds).length === 1, 'expected exactly one matcher, such as allMatcher: {}')
    .transform((kinds) => Object.values(kinds)[0] as Matches),
);

/** A rule's `resourceMatchers`, as one test. It passes if any of them does. */
export const matchersSchema = z
  .array(matcherSchema)
  .nullish()
  .transform(
    (matchers): Matches =>
      (object) =>
        matchers?.some((matches) => matches(object)) ?? false,
  );

function isEmptyAt(value: Json | undefined, [step, ...rest]: Path): boolean {
  if (value === undefined || value === null) return true;
  if (step === undefined) return value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
  if (typeof step === 'string') return isEmptyAt(valueAt(value, [step]), rest);
  if (step.index !== undefined) return isEmptyAt(valueAt(value, [step.index]), rest);
  return Array.isArray(value) && value.every((entry) => isEmptyAt(entry, rest));
}
