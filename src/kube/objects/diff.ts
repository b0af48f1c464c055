import type { JsonObject } from '../../model/core/index.js';
import { unifiedDiff } from '../../support/index.js';
import { withoutCreator } from './creator.js';
import type { KubeObject } from './object.js';
import { entriesOf, isSecret, withoutStringData } from './secrets.js';

/**
 * Returns a unified diff of two objects, or undefined if they are equal. It leaves out status and server-set metadata,
 * and masks a Secret's values.
 */
export async function diffObjects(name: string, before?: KubeObject, after?: KubeObject): Promise<string | undefined> {
  const side = (object: KubeObject | undefined, other: KubeObject | undefined, name: string): JsonObject | undefined =>
    object && masked(written(withoutCreator(object)), other, name);
  return unifiedDiff(name, side(before, after, 'before'), side(after, before, 'after'));
}

/** The annotations in which kubectl and kapp keep a copy of the whole object, including a Secret's values. */
const COPIES = /^(kubectl\.kubernetes\.io\/last-applied-configuration|kapp\.k14s\.io\/original.*)$/;

function written({ status: _, metadata, ...rest }: KubeObject): KubeObject {
  const { name, namespace, labels, finalizers, ownerReferences } = metadata;
  const others = Object.entries(metadata.annotations ?? {}).filter(([key]) => !COPIES.test(key));
  const annotations = others.length > 0 ? Object.fromEntries(others) : undefined;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } } as KubeObject;
}

function masked(object: KubeObject, other: KubeObject | undefined, side: string): JsonObject {
  if (!isSecret(object)) return object;
  const { stringData: _, data, ...rest } = withoutStringData(object);
  const theirs = new Map(entriesOf(other && withoutStringData(other).data));
  const mask = ([key, value]: [string, unknown]): string[] => [
    key,
    theirs.has(key) && theirs.get(key) !== value ? `*** (${side})` : '***',
  ];
  return { ...rest, data: Object.fromEntries(entriesOf(data).map(mask)) };
}
