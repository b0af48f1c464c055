// The objects that apply hooks leave are members of their set.

import {
  asHookMember,
  connectTo,
  findPresent,
  HOOK_MANAGER,
  HookRecords,
  hookChange,
  hookRef,
  hooksFor,
  isContainer,
  isMadeAsHook,
  objectKey,
  ownFields,
  refOf,
  type Target,
  withGenerated,
} from '../../../kube/index.js';
import type { ThingRecord } from '../../../model/core/index.js';
import type { Head, Member, OpenContext, Opening, Step } from '../../contract/index.js';
import { HOOKS_TYPE, type HookSetSpec, isDeleteMoment, phaseOf, setHandleIn } from './spec.js';

/** The path of the item whose hooks the set with this name runs. */
const itemOf = (set: string): string => set.replace(/(^|\/)Hooks\/[^/]+$/, '');

export const recordsOf = (step: Step<HookSetSpec>): HookRecords => new HookRecords(step, step.spec, itemOf(step.name));

export async function openHookSets(sets: Head<HookSetSpec>[], { recorded, isRollback }: OpenContext): Promise<Opening> {
  const members = sets.flatMap(({ key, name, spec: { cluster, context, moment, hooks } }) =>
    (isDeleteMoment(moment) ? [] : hooks).map((object) => {
      const ref = hookRef(refOf({ cluster, object }), object);
      return asHookMember({ key: objectKey(ref), ref, object, context, item: itemOf(name) }, key);
    }),
  );
  const changes = sets.map(({ key, spec }) => {
    const phase = phaseOf({ spec, isRollback }, setHandleIn(recorded.get(key)?.handle));
    const hooks = isDeleteMoment(spec.moment) ? [] : hooksFor(phase, spec.hooks);
    return [key, hooks.map((object) => hookChange(hookRef(refOf({ ...spec, object }), object), object))] as const;
  });
  const covering = [...recorded.values()].filter(({ type, covers }) => type === HOOKS_TYPE && covers);
  const found = await Promise.all(covering.map((set) => leftBy(set, recorded)));
  return {
    members: withGenerated(members, recorded),
    changes: new Map(changes),
    found: { members: found.flat(), edges: new Map(covering.map(({ key }) => [key, []])) },
  };
}

/** Up to store format 2, a set only listed the keys of its objects. */
async function leftBy(
  { key, name, facts, covers = [] }: ThingRecord,
  recorded: OpenContext['recorded'],
): Promise<Member[]> {
  const target = facts as Target;
  const present = await findPresent(
    await connectTo(target),
    covers.filter((each) => !recorded.has(each)),
  );
  return present.flatMap(({ live, ...object }) => {
    if (
      !ownFields(live.metadata, HOOK_MANAGER) ||
      (isContainer(object.ref) && !isMadeAsHook(object.ref, live.metadata))
    )
      return [];
    const { generateName } = live.metadata;
    const member = asHookMember({ ...object, object: live, context: target.context, item: itemOf(name) }, key);
    const hook = objectKey({ ...object.ref, name: generateName ? `${generateName}*` : object.ref.name });
    return { ...member, facts: { ...member.facts, hook }, uid: live.metadata.uid };
  });
}
