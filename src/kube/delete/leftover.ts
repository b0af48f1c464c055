import type { Leftover } from '../../model/plan/index.js';
import type { Entry } from '../live/scene.js';
import { thingOf } from '../objects/declared.js';
import { apiVersionOf, namespaceKey, objectName } from '../objects/object.js';
import { whyKept } from './keep.js';

/** An object that stays only because it may have data. Unless it is marked to be kept, a purge can delete it. */
export function leftoverOf({ key, ref, resource, object: live }: Entry, context: string, reason: string): Leftover {
  const item = objectName(ref);
  if (whyKept(ref, live.metadata)) return { item, reason };
  const metadata = { name: ref.name, ...(ref.namespace && { namespace: ref.namespace }) };
  const object = { apiVersion: apiVersionOf(resource), kind: ref.kind, metadata };
  const to = namespaceKey(ref.cluster, ref.namespace);
  const edges = ref.namespace ? [{ to, inferred: 'reference', why: 'is in that Namespace' } as const] : [];
  const thing = { ...thingOf({ key, ref, object, context }), type: 'kubernetes', uid: live.metadata.uid, edges };
  return { item, reason, thing };
}
