import type { JsonObject } from '../../model/core/index.js';
import { withoutCreator } from './creator.js';
import type { KubeObject } from './object.js';
import { entriesOf, isSecret, withoutStringData } from './secrets.js';

/** The diff is given up beyond this many changed lines, because computing it would take too long. */
const MOST_EDITS = 5000;
const YAML_STYLE = { sortKeys: true, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' } as const;

/**
 * Returns a unified diff of two objects, or undefined if they are equal. It leaves out status and server-set metadata,
 * and masks a Secret's values.
 */
export async function diffObjects(name: string, before?: KubeObject, after?: KubeObject): Promise<string | undefined> {
  const [{ createTwoFilesPatch, FILE_HEADERS_ONLY }, { dump }] = await Promise.all([import('diff'), import('js-yaml')]);
  const text = (object: KubeObject | undefined, other: KubeObject | undefined, side: string): string =>
    object ? dump(masked(written(withoutCreator(object)), other, side), YAML_STYLE) : '';
  const [from, to] = [text(before, after, 'before'), text(after, before, 'after')];
  if (from === to) return undefined;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: from && to ? MOST_EDITS : undefined };
  const patch = createTwoFilesPatch(name, name, from, to, undefined, undefined, options);
  return patch ?? `${name}: more than ${MOST_EDITS} lines change\n`;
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
