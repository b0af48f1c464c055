import { type InputObject, lastDeclared, objectKey, recordedObjects, thingOf } from '../../../kube/index.js';
import { MultiMap, type ThingRecord } from '../../../model/core/index.js';
import type { ExpandContext } from '../../../model/input/index.js';
import { observeObjects } from '../plan/observe.js';
import { isVersioned, parseVersionName } from './names.js';

export interface Version {
  number: number;
  record: ThingRecord;
  /** The object as it was applied, under its numbered name. */
  applied: InputObject;
}

/** The recorded versions, newest first, by the key of the object without its number. */
export async function recordedVersions(context: ExpandContext): Promise<MultiMap<Version>> {
  const numbered = recordedObjects(context).filter(({ ref }) => parseVersionName(ref.name));
  const history = new MultiMap<Version>();
  for (const applied of await lastDeclared(numbered, context)) {
    const name = parseVersionName(applied.ref.name);
    const record = context.recorded.get(applied.key);
    if (!name || !record || !isVersioned(applied.object)) continue;
    history.add(objectKey({ ...applied.ref, name: name.base }), { number: name.number, record, applied });
  }
  for (const versions of history.values()) versions.sort((a, b) => b.number - a.number);
  return history;
}

/**
 * The versions that are ready and still exist. The others must not be declared again: a failed apply may never succeed,
 * and re-creating a deleted Job would run it a second time.
 */
export async function intactVersions(versions: Version[], context: ExpandContext): Promise<Set<Version>> {
  const ready = versions.filter(({ record }) => record.state === 'ready');
  const observed = context.offline ? [] : await observeObjects(ready.map(({ applied }) => thingOf(applied)));
  return new Set(ready.filter((_, index) => observed[index]?.state !== 'absent'));
}
