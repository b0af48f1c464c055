// A shield is Helm's keep annotation, which Coppice sets for the duration of an upgrade so that Helm deletes nothing.
// It is written by a field manager of its own, and can so be told from a keep marker that a person or a chart has set.
import { valueAt } from '../../model/core/index.js';
import type { ManagedFields, Metadata } from '../objects/object.js';

export const RESOURCE_POLICY = 'helm.sh/resource-policy';

/** The names of the field managers of shields begin with this. */
export const SHIELD_MANAGER = 'coppice-shield';

const setsPolicy = ({ fieldsV1 }: ManagedFields): boolean =>
  valueAt(fieldsV1, ['f:metadata', 'f:annotations', `f:${RESOURCE_POLICY}`]) !== undefined;

/** Returns the metadata without Helm's keep annotation, if only shields have set that. */
export function withoutShield(metadata: Metadata): Metadata {
  if (metadata.annotations?.[RESOURCE_POLICY] === undefined) return metadata;
  const managers = metadata.managedFields?.filter(setsPolicy) ?? [];
  if (managers.length === 0 || !managers.every(({ manager }) => manager.startsWith(SHIELD_MANAGER))) return metadata;
  const { [RESOURCE_POLICY]: _, ...annotations } = metadata.annotations;
  return { ...metadata, annotations };
}
