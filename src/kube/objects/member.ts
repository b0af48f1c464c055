import type { ThingRecord } from '../../model/core/index.js';
import type { Thing } from '../../model/input/index.js';
import { lossOf } from '../delete/data-loss.js';
import { type InputObject, thingOf } from './declared.js';
import { type KubeObject, type ObjectRef, type ObjectSpec, objectKey } from './object.js';
import { skeletonOf } from './skeleton.js';

/** An object as a member of a unit. The store keeps its skeleton. */
export type ObjectMember = Omit<Thing<ObjectSpec>, 'type' | 'item' | 'at'> & {
  type: 'kubernetes';
  memberOf: string;
  role?: 'hook';
  recordedSpec: ObjectSpec;
};

export function asMember(
  declared: InputObject,
  memberOf: string,
  more: Pick<ObjectSpec, 'release' | 'isHook'>,
): ObjectMember {
  const { item: _item, at: _at, outputAt: _outputAt, ...thing } = thingOf(declared);
  const spec = { ...thing.spec, ...more };
  return { ...thing, type: 'kubernetes', memberOf, spec, recordedSpec: { ...spec, object: skeletonOf(spec.object) } };
}

/** The key under which a hook is declared. One with a `generateName` has a new key each time it runs. */
export const hookRef = (ref: ObjectRef, { metadata }: KubeObject): ObjectRef => ({
  ...ref,
  name: metadata.name ?? `${metadata.generateName}*`,
});

/** A hook's object as a member. It stays when its unit goes if it has data, as it does when its hook runs again. */
export function asHookMember(declared: InputObject, memberOf: string): ObjectMember {
  const { ref, object } = declared;
  const named = { ...declared, object: { ...object, metadata: { ...object.metadata, name: ref.name } } };
  const member = asMember(named, memberOf, { isHook: true });
  const facts = { ...member.facts, hook: objectKey(hookRef(ref, object)) };
  const loss = lossOf(ref);
  const kept = loss &&
    !member.note && { onOrphan: 'abandon' as const, note: `a hook made it, and deleting it would destroy ${loss}` };
  return { ...member, facts, role: 'hook', ...kept };
}

/** Adds to these hooks the recorded objects that they have made under generated names, so that those are no orphans. */
export function withGenerated(hooks: ObjectMember[], recorded: ReadonlyMap<string, ThingRecord>): ObjectMember[] {
  const generating = new Map(hooks.filter(({ key }) => key.endsWith('*')).map((hook) => [hook.key, hook]));
  if (generating.size === 0) return hooks;
  const made = [...recorded.values()].flatMap(({ key, name, facts }) => {
    const hook = generating.get(String(facts?.hook));
    return hook ? { ...hook, key, name } : [];
  });
  return [...hooks, ...made];
}
