import type { Edge } from '../../model/core/index.js';
import { type KindInfo, kindKey } from '../live/scopes.js';
import type { InputObject } from './declared.js';
import { crdKey, namespaceKey } from './object.js';

/** The edges to an object's Namespace and to the CRD of its kind. */
export function containerEdges({ ref }: InputObject, kinds: Map<string, KindInfo>): Edge[] {
  const { definition } = kinds.get(kindKey(ref.cluster, ref)) ?? {};
  const edges: Edge[] = [];
  if (ref.namespace)
    edges.push({ to: namespaceKey(ref.cluster, ref.namespace), inferred: 'reference', why: 'is in that Namespace' });
  if (definition)
    edges.push({ to: crdKey(ref.cluster, definition), inferred: 'reference', why: 'is of the kind that it defines' });
  return edges;
}
