import {
  annotationProblem,
  annotationsOf,
  type InputObject,
  type ObjectSpec,
  objectKey,
  thingOf,
} from '../../../kube/index.js';
import { holds, type Problem } from '../../../model/core/index.js';
import { type ExpandContext, importsUsedIn, type Thing } from '../../../model/input/index.js';
import { chooseNames } from './choose.js';
import { intactVersions, recordedVersions, type Version } from './history.js';
import { isVersioned, KEEP_ORIGINAL, NUM_VERSIONS, VERSIONED } from './names.js';
import { withNames } from './rewrite.js';

const DEFAULT_VERSIONS = 5;

export interface Versioned {
  /** The input, with versioned objects under their numbered names and the references to them rewritten. */
  declared: InputObject[];
  /** The earlier versions to keep. Older ones are left out, which makes them orphans. */
  earlier: Thing<ObjectSpec>[];
  problems: Problem[];
}

/** Implements kapp's versioned resources: an object marked `kapp.k14s.io/versioned` gets a new name when it changes. */
export async function versionObjects(input: InputObject[], context: ExpandContext): Promise<Versioned> {
  const history = await recordedVersions(context);
  const versioned = input.filter(({ object }) => isVersioned(object));
  if (versioned.length === 0 && history.size === 0) return { declared: input, earlier: [], problems: [] };

  const declaredKeys = new Set(input.map(({ key }) => key));
  for (const [key, versions] of history) {
    // A version that the file itself declares, by its full name, is an ordinary object.
    history.set(
      key,
      versions.filter(({ record }) => !declaredKeys.has(record.key)),
    );
  }
  const names = chooseNames(versioned, history, declaredKeys);
  const intact = await intactVersions(
    versioned.flatMap(({ key }) => history.at(key)),
    context,
  );
  const result: Versioned = { declared: [], earlier: [], problems: versioned.flatMap(problemsOf) };
  for (const original of input) {
    const plain = { ...original, object: withNames(original, names) };
    const name = names.get(original.key);
    if (!name || KEEP_ORIGINAL in annotationsOf(plain.object)) result.declared.push(plain);
    if (!name) continue;
    result.declared.push(renamed(plain, name));
    const usable = history
      .at(original.key)
      .filter((version) => intact.has(version) && version.applied.ref.name !== name);
    for (const version of usable.slice(0, (countOf(original) ?? DEFAULT_VERSIONS) - 1)) {
      result.earlier.push(earlierThing(version, original));
    }
  }
  return result;
}

function renamed(declared: InputObject, name: string): InputObject {
  const ref = { ...declared.ref, name };
  const object = { ...declared.object, metadata: { ...declared.object.metadata, name } };
  return { ...declared, key: objectKey(ref), ref, object, outputName: declared.ref.name };
}

/** The thing for an earlier version. It keeps only the edges that hold something, such as the one to its Namespace. */
function earlierThing({ record, applied }: Version, { item, at, ambiguous }: InputObject): Thing<ObjectSpec> {
  const edges = record.edges.filter((edge) => edge.inferred && holds(edge) && edge.until === undefined);
  return { ...thingOf({ ...applied, item, at, ambiguous, facts: record.facts }), edges };
}

function countOf({ object }: InputObject): number | undefined {
  const text = String(annotationsOf(object)[NUM_VERSIONS] ?? DEFAULT_VERSIONS);
  return /^\d+$/.test(text) && Number(text) >= 1 ? Number(text) : undefined;
}

function problemsOf(declared: InputObject): Problem[] {
  const problems: Problem[] = [];
  if (countOf(declared) === undefined) {
    problems.push(annotationProblem(declared, NUM_VERSIONS, 'must be a whole number of at least 1, such as "5"'));
  }
  const [used] = declared.item ? importsUsedIn(declared.object) : [];
  if (used !== undefined) {
    const fault =
      `is on an object that uses the import ${used}. Its content decides its name, which must be known when ` +
      'planning. Use a parameter, or move the imported value to an object that is not versioned';
    problems.push(annotationProblem(declared, VERSIONED, fault));
  }
  return problems;
}
