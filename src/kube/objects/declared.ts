import type { JsonObject, JsonPath } from '../../model/core/index.js';
import { groupBy } from '../../model/core/index.js';
import type { Thing } from '../../model/input/index.js';
import { whyKept } from '../delete/keep.js';
import { markerOf } from '../delete/markers.js';
import { claimsUsedBy } from './claim-templates.js';
import {
  factsOf,
  type KubeObject,
  kindName,
  kindOf,
  type ObjectRef,
  type ObjectSpec,
  objectKey,
  objectName,
} from './object.js';

/** An object of the input, with its cluster and namespace resolved. */
export interface InputObject {
  key: string;
  ref: ObjectRef;
  /** `metadata.namespace` agrees with `ref`. */
  object: KubeObject;
  at?: JsonPath;
  /** The item's path. */
  item?: string;
  /** The kubeconfig context that led to the cluster. */
  context: string;
  /** Another API group in the input has a kind of the same name, so the object's name must include its group. */
  ambiguous?: boolean;
  /** The object's name in the item's output, if that differs from `ref.name`. */
  outputName?: string;
  settings?: ObjectSpec['settings'];
  /** Further facts to record with the object. */
  facts?: JsonObject;
}

/** Converts a declared object to a thing. The caller adds the edges. */
export function thingOf(declared: InputObject): Thing<ObjectSpec> {
  const { ref, object, at, item, context, ambiguous, outputName, settings, facts } = declared;
  const spec = { cluster: ref.cluster, context, object, ...(settings && { settings }) };
  const note = whyKept(ref, object.metadata);
  const makes = claimsUsedBy(spec);
  return {
    key: objectKey(ref),
    name: objectName(ref, item, ambiguous),
    item,
    spec,
    at,
    facts: Object.assign(factsOf(spec), facts, makes && { makes }),
    outputAt: [ref.kind, outputName ?? ref.name],
    ...(markerOf(object.metadata, 'confirm') && { onOrphan: 'confirm' }),
    ...(note && { onOrphan: 'abandon', note }),
  };
}

/** The object in the namespace that it is applied to. That is empty for a kind without namespaces. */
export function placed(object: KubeObject, namespace: string): KubeObject {
  const { namespace: _, ...metadata } = object.metadata;
  return { ...object, metadata: namespace ? Object.assign(metadata, { namespace }) : metadata };
}

/** The names of the kinds that more than one API group has among these objects. */
export function sharedKindNames(objects: KubeObject[]): Set<string> {
  const kinds = new Map(objects.map(kindOf).map((kind) => [kindName(kind), kind]));
  const byName = groupBy(kinds.values(), ({ kind }) => kind);
  return new Set([...byName.keys()].filter((name) => byName.at(name).length > 1));
}
