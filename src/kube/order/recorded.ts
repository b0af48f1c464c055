import type { ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import type { InputObject } from '../objects/declared.js';
import { type ObjectFacts, type ObjectSpec, refOf } from '../objects/object.js';

/** An object of the inventory. */
export interface Recorded {
  record: ThingRecord;
  ref: ObjectFacts;
}

export function recordedObjects(context: ExpandContext): Recorded[] {
  return [...context.recorded.values()]
    .filter(({ type, facts }) => type === 'kubernetes' && facts)
    .map((record) => ({ record, ref: record.facts as ObjectFacts }));
}

/** Loads the last declared manifest of each recorded object, in the order given. */
export async function lastDeclared(objects: Recorded[], context: ExpandContext): Promise<InputObject[]> {
  if (objects.length === 0) return [];
  const specs = (await context.specsOf(objects.map(({ record }) => record))) as ObjectSpec[];
  return objects.map(({ record }, index) => {
    const spec = specs[index] as ObjectSpec;
    return { key: record.key, ref: refOf(spec), object: spec.object, context: spec.context, settings: spec.settings };
  });
}
