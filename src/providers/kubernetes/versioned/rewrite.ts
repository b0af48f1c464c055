import { dump } from 'js-yaml';
import {
  annotationsOf,
  DEPENDS_ON,
  dependenciesOf,
  explicitReferencesOf,
  type InputObject,
  type KubeObject,
  objectKey,
  referencesOf,
} from '../../../kube/index.js';

/** A place in which an object refers to another. `rename` edits that place in the referring object. */
interface Mention {
  key: string;
  rename(name: string): void;
}

function mentionsIn(declared: InputObject): Mention[] {
  const annotations = annotationsOf(declared.object);
  const inFields = referencesOf(declared).map(({ target, holder, field }) => ({
    key: objectKey(target),
    rename: (name: string) => Object.assign(holder, { [field]: name }),
  }));
  const explicit = explicitReferencesOf(declared).flatMap(({ annotation, value, targets }) =>
    targets.map((target) => ({
      key: objectKey(target),
      rename: (name: string) =>
        Object.assign(annotations, { [annotation]: dump({ ...value, name }, { sortKeys: true }) }),
    })),
  );
  const named = dependenciesOf(declared);
  const entries = named.map(({ entry }) => entry);
  const dependencies = named.flatMap(({ entry, target }, index) => {
    const rename = (name: string): void => {
      entries[index] = entry.slice(0, entry.lastIndexOf('/') + 1) + name;
      annotations[DEPENDS_ON] = entries.join(',');
    };
    return target ? [{ key: objectKey(target), rename }] : [];
  });
  return [...inFields, ...explicit, ...dependencies];
}

/** The keys of the objects that this one names. */
export const keysMentionedIn = (declared: InputObject): string[] => mentionsIn(declared).map(({ key }) => key);

/** Returns the object with its references renamed as `names` says, by key. Does not change the input. */
export function withNames(declared: InputObject, names: ReadonlyMap<string, string>): KubeObject {
  if (!keysMentionedIn(declared).some((key) => names.has(key))) return declared.object;
  // Not structuredClone: parts that YAML anchors share must become separate.
  const object: KubeObject = JSON.parse(JSON.stringify(declared.object));
  for (const { key, rename } of mentionsIn({ ...declared, object })) {
    const name = names.get(key);
    if (name) rename(name);
  }
  return object;
}
