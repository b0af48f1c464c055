import * as z from 'zod';
import type { Problem } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { type ObjectRef, objectKey, objectName, parseApiVersion } from '../objects/object.js';
import { parseAs } from '../objects/parse-as.js';
import { annotationsOf, suffixedAnnotations } from '../objects/paths.js';
import { annotationProblem } from './annotation-problem.js';
import type { Ordering } from './ordering.js';

const MUTATION = 'config.kubernetes.io/apply-time-mutation';
const EXPLICIT_REF = 'kapp.k14s.io/versioned-explicit-ref';

const objectReference = z.object({
  apiVersion: z.string().optional(),
  group: z.string().optional(),
  kind: z.string().min(1),
  name: z.string().min(1),
  namespace: z.string().optional(),
});
const mutations = z.array(z.object({ sourceRef: objectReference }));

type ObjectReference = z.infer<typeof objectReference>;

export interface ExplicitReference {
  annotation: string;
  value: ObjectReference;
  targets: ObjectRef[];
}

/**
 * Returns the objects that a reference may mean. Without a namespace, that is one in the referrer's namespace or a
 * cluster-scoped one; only one of the two can exist.
 */
function targetsOf({ apiVersion = '', group, kind, name, namespace }: ObjectReference, from: ObjectRef): ObjectRef[] {
  const target = { cluster: from.cluster, group: group ?? parseApiVersion(apiVersion).group, kind, name };
  return [...new Set([namespace || from.namespace, ''])].map((namespace) => ({ ...target, namespace }));
}

/** Returns the references in kapp's `versioned-explicit-ref` annotations. Malformed ones are added to `problems`. */
export function explicitReferencesOf(declared: InputObject, problems: Problem[] = []): ExplicitReference[] {
  return suffixedAnnotations(declared.object, EXPLICIT_REF).flatMap(([annotation, yaml]) => {
    const value = parseAs(objectReference, yaml);
    if (value) return [{ annotation, value, targets: targetsOf(value, declared.ref) }];
    problems.push(
      annotationProblem(declared, annotation, 'names no object. Write YAML with apiVersion, kind and name'),
    );
    return [];
  });
}

/** Adds the edges for `versioned-explicit-ref` and `apply-time-mutation`, which name objects in YAML. */
export function linkAnnotationReferences(declared: InputObject, ordering: Ordering): void {
  const { key, ref, item, object } = declared;
  for (const { annotation, targets } of explicitReferencesOf(declared, ordering.problems)) {
    ordering.link(key, targets.map(objectKey), { inferred: 'reference', why: `names it in ${annotation}` });
  }

  const yaml = annotationsOf(object)[MUTATION];
  if (yaml === undefined) return;
  const sources = parseAs(mutations, String(yaml));
  if (!sources) {
    const fault = 'is malformed. Write a YAML list in which each entry has a sourceRef with kind and name';
    ordering.problems.push(annotationProblem(declared, MUTATION, fault));
    return;
  }
  const targets = sources.flatMap(({ sourceRef }) => targetsOf(sourceRef, ref));
  ordering.link(key, targets.map(objectKey), { inferred: 'reference', why: `names it in ${MUTATION}` });
  ordering.notes.push(
    `${objectName(ref, item)}: ${MUTATION} gives order only. To copy a value, use exports and imports`,
  );
}
