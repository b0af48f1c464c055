import type { InputObject } from '../objects/declared.js';
import type { ObjectRef } from '../objects/object.js';
import { annotationsOf } from '../objects/paths.js';

export const DEPENDS_ON = 'config.kubernetes.io/depends-on';

const ENTRY = /^([^/]*)(?:\/namespaces\/([^/]+))?\/([^/]+)\/([^/]+)$/;

/**
 * The annotation's entries: `group/Kind/name` or `group/namespaces/namespace/Kind/name`. A malformed one has no
 * target.
 */
export function dependenciesOf({ ref, object }: InputObject): { entry: string; target?: ObjectRef }[] {
  const text = annotationsOf(object)[DEPENDS_ON];
  return (text ? String(text).split(',') : []).map((entry) => {
    const [, group = '', namespace = '', kind, name] = ENTRY.exec(entry.trim()) ?? [];
    return { entry, target: kind && name ? { cluster: ref.cluster, group, kind, namespace, name } : undefined };
  });
}
