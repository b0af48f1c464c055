import type { JsonObject } from '../../model/core/index.js';
import { isClusterScoped } from '../objects/built-in.js';
import type { InputObject } from '../objects/declared.js';
import { isBinding, isCustomResource, podTemplateOf, RBAC_GROUP } from '../objects/kinds.js';
import { type GroupKind, kindName, type ObjectRef, parseApiVersion } from '../objects/object.js';
import { objectsAt, textAt } from '../objects/paths.js';
import type { Link } from './ordering.js';
import { POD_SITES, type ReferenceField, SITES_BY_KIND, type Sites, TYPED, type Use } from './reference-table.js';

/** A field in which one object names another. The name is `holder[field]`. */
export interface Reference {
  target: ObjectRef;
  link: Link;
  holder: JsonObject;
  field: string;
}

export const LINKS: Record<Use, Omit<Link, 'why'>> = {
  needed: { inferred: 'reference' },
  consumed: { inferred: 'reference', only: 'delete' },
  orders: { inferred: 'guess', only: 'delete' },
};

const ACCOUNT_SITE: Sites = {
  within: '',
  sites: [['spec.serviceAccountName', 'ServiceAccount', 'acts as this ServiceAccount']],
};

/** Returns the fields in which the object names another object, as Kubernetes itself defines them. */
export function referencesOf(declared: Pick<InputObject, 'ref' | 'object'> & Partial<InputObject>): Reference[] {
  const { ref, object } = declared;
  const found: Reference[] = [];
  const look = (root: JsonObject, { within, sites }: Sites): void => {
    for (const part of within ? objectsAt(root, within) : [root]) {
      for (const site of sites) collect(ref, part, site, found);
    }
  };
  for (const pod of objectsAt(podTemplateOf(declared), 'spec')) for (const sites of POD_SITES) look(pod, sites);
  for (const sites of SITES_BY_KIND.get(kindName(ref)) ?? []) look(object, sites);
  if (isCustomResource(ref)) look(object, ACCOUNT_SITE);
  return found;
}

function collect(
  from: ObjectRef,
  part: JsonObject,
  [path, kind, why, use = 'needed']: ReferenceField,
  found: Reference[],
): void {
  const dot = path.lastIndexOf('.');
  const field = path.slice(dot + 1);
  for (const holder of dot === -1 ? [part] : objectsAt(part, path.slice(0, dot))) {
    const name = textAt(holder, field);
    if (!name) continue;
    const of = kind === TYPED ? kindIn(holder, isBinding(from) ? RBAC_GROUP : '') : parseKindName(kind);
    const beside = textAt(holder, 'namespace') || textAt(holder, 'secretNamespace');
    const namespace = isClusterScoped(of) ? '' : beside || from.namespace;
    const link = { ...LINKS[use], why: why.replace('{}', () => textAt(part, 'name')) };
    // A Pod starts without an `optional: true` target, so such an edge orders but does not hold an orphan.
    if (holder.optional === true) link.inferred = 'guess';
    found.push({ target: { cluster: from.cluster, ...of, namespace, name }, link, holder, field });
  }
}

/** The kind that a typed reference gives beside the name. */
export function kindIn(holder: JsonObject, usualGroup = ''): GroupKind {
  const group = textAt(holder, 'apiGroup') || textAt(holder, 'group');
  return {
    group: group || parseApiVersion(textAt(holder, 'apiVersion')).group || usualGroup,
    kind: textAt(holder, 'kind'),
  };
}

export function parseKindName(name: string): GroupKind {
  const dot = name.indexOf('.');
  return dot === -1 ? { group: '', kind: name } : { group: name.slice(dot + 1), kind: name.slice(0, dot) };
}

/** The built-in kinds, as `Kind.group`, that have a field which names objects of this kind and of no other. */
export function kindsThatName(target: GroupKind): string[] {
  const names = ({ sites }: Sites): boolean => sites.some(([, kind]) => kind === kindName(target));
  const byPod = POD_SITES.some(names);
  return [...SITES_BY_KIND].flatMap(([kind, own]) =>
    own.some(names) || (byPod && (own.length === 0 || kind === 'StatefulSet.apps')) ? kind : [],
  );
}
