import { type Series, valueAt } from '../../model/core/index.js';
import { kindName, type ObjectSpec, objectKey, refOf } from './object.js';
import { textsAt } from './paths.js';

/** The claims that a StatefulSet uses. Undefined for other kinds. A number that is not known yet sets no limit. */
export function claimsUsedBy(spec: Pick<ObjectSpec, 'cluster' | 'object' | 'settings'>): Series | undefined {
  const { object, settings } = spec;
  if (object.kind !== 'StatefulSet') return undefined;
  const ref = refOf(spec);
  if (kindName(ref) !== 'StatefulSet.apps') return undefined;
  const prefixes = textsAt(object, 'spec.volumeClaimTemplates.metadata.name').map((name) =>
    objectKey({ ...ref, group: '', kind: 'PersistentVolumeClaim', name: `${name}-${ref.name}-` }),
  );
  const from = valueAt(object, ['spec', 'ordinals', 'start']) ?? 0;
  const replicas = valueAt(object, ['spec', 'replicas']) ?? 1;
  if (typeof from !== 'number') return { prefixes, from: 0 };
  const isFixed = typeof replicas === 'number' && !settings?.ignore?.includes('/spec/replicas');
  return { prefixes, from, ...(isFixed && { to: from + replicas }) };
}
