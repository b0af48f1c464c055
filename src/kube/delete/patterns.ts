import { setting } from '../../support/index.js';
import { type ObjectRef, objectName } from '../objects/object.js';

export type Named = Omit<ObjectRef, 'cluster'>;

/**
 * Compiles patterns of the form `Kind.group/namespace/name`, or `Kind.group/name` for a cluster-scoped object. A `*`
 * matches any text except `/`.
 */
export function matcher(patterns: string[]): RegExp {
  const escaped = patterns.map((pattern) => pattern.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '[^/]*'));
  return new RegExp(`^(?:${escaped.join('|')})$`);
}

/** Whether one of the comma-separated patterns in this environment variable matches. They may leave out the group. */
export function isListedIn(variable: string, ref: Named): boolean {
  const patterns = setting(variable)?.split(',');
  if (!patterns) return false;
  const listed = matcher(patterns.map((pattern) => pattern.trim()));
  return listed.test(objectName(ref)) || listed.test(objectName(ref, '', true));
}
