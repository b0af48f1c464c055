import { type InputObject, objectKey } from '../../../kube/index.js';
import { MultiMap } from '../../../model/core/index.js';
import { contentOf } from './content.js';
import type { Version } from './history.js';
import { versionName } from './names.js';
import { keysMentionedIn, withNames } from './rewrite.js';

/**
 * Chooses the numbered name of each versioned object, by its key without the number. An object keeps its newest version
 * while its content is unchanged. When it gets a new version, so do the versioned objects that refer to it.
 */
export function chooseNames(
  versioned: InputObject[],
  history: MultiMap<Version>,
  declaredKeys: ReadonlySet<string>,
): Map<string, string> {
  const newest = new Map<string, string>();
  for (const [key, [version]] of history) {
    // References to a versioned object that is no longer declared keep naming its last version, which is then held.
    if (version && !declaredKeys.has(key)) newest.set(key, version.applied.ref.name);
  }
  const nextName = ({ key, ref }: InputObject): string => {
    let number = (history.at(key)[0]?.number ?? 0) + 1;
    while (declaredKeys.has(objectKey({ ...ref, name: versionName(ref.name, number) }))) number++;
    return versionName(ref.name, number);
  };
  const referrers = new MultiMap<InputObject>();
  for (const declared of versioned) {
    newest.set(declared.key, history.at(declared.key)[0]?.applied.ref.name ?? nextName(declared));
    for (const key of keysMentionedIn(declared)) referrers.add(key, declared);
  }

  const names = new Map(newest);
  for (const declared of versioned) {
    const content = contentOf(withNames(declared, newest));
    const same = candidatesIn(history.at(declared.key)).find(({ applied }) => contentOf(applied.object) === content);
    names.set(declared.key, same?.applied.ref.name ?? nextName(declared));
  }
  // The loop also visits what it adds to the set, so a change reaches indirect referrers. Cycles end by themselves.
  const changed = new Set(versioned.filter(({ key }) => names.get(key) !== newest.get(key)));
  for (const { key } of changed) {
    for (const referrer of referrers.at(key)) {
      names.set(referrer.key, nextName(referrer));
      changed.add(referrer);
    }
  }
  return names;
}

/** The versions that may be used again: the newest and, if its apply failed, the last one that became ready. */
function candidatesIn(versions: Version[]): Version[] {
  const lastGood = versions.find(({ record }) => record.state === 'ready');
  return versions.filter((version, index) => index === 0 || version === lastGood);
}
