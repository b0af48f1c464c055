import type { JsonObject, JsonPath } from '../model/core/index.js';
import type { Thing } from '../model/input/index.js';
import { whyKept } from './keep.js';
import { factsOf, type KubeObject, type ObjectRef, type ObjectSpec, objectKey, objectName } from './object.js';

/** An object of the input, with its cluster and namespace settled. */
export interface Declared {
  key: string;
  ref: ObjectRef;
  /** `metadata.namespace` agrees with `ref`. */
  object: KubeObject;
  at?: JsonPath;
  /** The item's path. */
  item?: string;
  /** The kubeconfig context that led to the cluster. */
  context: string;
  /** Another group in the input has a kind of this name. */
  ambiguous?: boolean;
  /** Its name in the item's output, where that is not `ref.name`. */
  outputName?: string;
  /** Recorded beside the usual facts. */
  facts?: JsonObject;
}

/** The thing for an object, without edges. */
export function thingOf(declared: Declared): Thing<ObjectSpec> {
  const { ref, object, at, item, context, ambiguous, outputName, facts } = declared;
  const spec = { cluster: ref.cluster, context, object };
  const note = whyKept(ref, object.metadata);
  return {
    key: objectKey(ref),
    name: objectName(ref, item, ambiguous),
    item,
    spec,
    at,
    facts: Object.assign(factsOf(spec), facts),
    outputAt: [ref.kind, outputName ?? ref.name],
    ...(note && { onOrphan: 'abandon', note }),
  };
}
