import type { ExpandContext } from '../../model/input/index.js';
import type { InputObject } from '../objects/declared.js';
import { mayServe } from '../objects/kinds.js';
import { callsOf } from './api-extensions.js';
import { type InferredOrder, inferOrder } from './infer.js';
import { lastDeclared, recordedObjects } from './recorded.js';

/**
 * Infers the edges among the declared objects, and from them to orphans. `kept` lists recorded objects that are not
 * declared but are no orphans, such as earlier versions of a versioned resource.
 */
export async function orderObjects(
  declared: InputObject[],
  kept: string[],
  context: ExpandContext,
): Promise<InferredOrder> {
  const staying = new Set([...kept, ...declared.map(({ key }) => key)]);
  const orphans = recordedObjects(context).filter(({ record }) => !staying.has(record.key));
  const hasCallers = orphans.length > 0 && declared.some((object) => callsOf(object).length > 0);
  const backends = await lastDeclared(hasCallers ? orphans.filter(({ ref }) => mayServe(ref)) : [], context);
  return inferOrder(context.installation, declared, backends, orphans);
}
