import type { ObjectRef } from '../objects/object.js';

export const DEPENDS_ON = 'config.kubernetes.io/depends-on';

const ENTRY = /^([^/]*)(?:\/namespaces\/([^/]+))?\/([^/]+)\/([^/]+)$/;

/**
 * Parses one entry of the annotation: `group/Kind/name` or `group/namespaces/namespace/Kind/name`. Returns undefined if
 * it is malformed.
 */
export function parseDependency(entry: string, cluster: string): ObjectRef | undefined {
  const [, group = '', namespace = '', kind, name] = ENTRY.exec(entry.trim()) ?? [];
  return kind && name ? { cluster, group, kind, namespace, name } : undefined;
}
