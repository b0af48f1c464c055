import type { JsonObject } from '../../model/core/index.js';
import type { Declared } from '../objects/declared.js';
import { isBinding, isCustomResource, podTemplateOf, RBAC_GROUP } from '../objects/kinds.js';
import { kindName, type ObjectRef } from '../objects/object.js';
import { objectsAt, textAt } from '../objects/paths.js';
import type { Link } from './ordering.js';

/** A field in which one object names another. The name is `holder[field]`. */
export interface Reference {
  target: ObjectRef;
  link: Link;
  holder: JsonObject;
  field: string;
}

/** A place in a manifest that names an object of a certain kind. */
interface Site {
  /** The dotted path to the maps that contain `field`. Empty for the root. */
  path: string;
  field: string;
  kind: string;
  group?: string;
  clusterScoped?: true;
  only?: 'delete';
}

const named = (kind: string, path: string, field = 'name'): Site => ({ kind, path, field });

const classOf = (kind: string, group: string, path: string, field: string): Site => ({
  ...named(kind, path, field),
  group,
  clusterScoped: true,
});

const VOLUME_SITES: Site[] = [
  named('ConfigMap', 'configMap'),
  named('ConfigMap', 'projected.sources.configMap'),
  named('Secret', 'secret', 'secretName'),
  named('Secret', 'projected.sources.secret'),
  named('Secret', 'csi.nodePublishSecretRef'),
  // A claim may bind only once its Pod exists, so the Pod must not wait for it.
  { ...named('PersistentVolumeClaim', 'persistentVolumeClaim', 'claimName'), only: 'delete' },
];

const VARIABLE_SITES = [named('ConfigMap', 'valueFrom.configMapKeyRef'), named('Secret', 'valueFrom.secretKeyRef')];
const ENVIRONMENT_SITES = [named('ConfigMap', 'envFrom.configMapRef'), named('Secret', 'envFrom.secretRef')];

const POD_SITES: [Site, why: string][] = [
  [named('ServiceAccount', '', 'serviceAccountName'), 'runs as this ServiceAccount'],
  [named('ServiceAccount', '', 'serviceAccount'), 'runs as this ServiceAccount'],
  [named('Secret', 'imagePullSecrets'), 'pulls images with it'],
  [classOf('PriorityClass', 'scheduling.k8s.io', '', 'priorityClassName'), 'names it as priorityClassName'],
  [classOf('RuntimeClass', 'node.k8s.io', '', 'runtimeClassName'), 'names it as runtimeClassName'],
];

const storageClass = (path: string): [Site, string] => [
  classOf('StorageClass', 'storage.k8s.io', path, 'storageClassName'),
  'names it as storageClassName',
];

const SITES_BY_KIND = new Map<string, [Site, why: string][]>([
  [
    'ServiceAccount',
    [
      [named('Secret', 'imagePullSecrets'), 'pulls images with it'],
      // A token Secret is removed at once unless its account exists, so the account must not wait for it.
      [{ ...named('Secret', 'secrets'), only: 'delete' }, 'lists it under secrets'],
    ],
  ],
  [
    'StatefulSet.apps',
    [
      [named('Service', 'spec', 'serviceName'), 'names it as serviceName'],
      storageClass('spec.volumeClaimTemplates.spec'),
    ],
  ],
  [
    'PersistentVolumeClaim',
    [storageClass('spec'), [{ ...classOf('PersistentVolume', '', 'spec', 'volumeName'), only: 'delete' }, 'claims it']],
  ],
  [
    'Ingress.networking.k8s.io',
    [
      [named('Service', 'spec.defaultBackend.service'), 'routes to it'],
      [named('Service', 'spec.rules.http.paths.backend.service'), 'routes to it'],
      [named('Secret', 'spec.tls', 'secretName'), 'serves TLS with it'],
      [classOf('IngressClass', 'networking.k8s.io', 'spec', 'ingressClassName'), 'names it as ingressClassName'],
    ],
  ],
]);

/** Returns the fields in which the object names another object, as Kubernetes itself defines them. */
export function referencesOf(declared: Declared): Reference[] {
  const { ref, object } = declared;
  const found: Reference[] = [];
  const look = (root: JsonObject, site: Site, why: string): void => {
    for (const holder of site.path ? objectsAt(root, site.path) : [root]) {
      const name = textAt(holder, site.field);
      if (!name) continue;
      const namespace = site.clusterScoped ? '' : ref.namespace;
      const target = { cluster: ref.cluster, group: site.group ?? '', kind: site.kind, namespace, name };
      // A Pod starts without an `optional: true` target, so such an edge orders but does not hold an orphan.
      const inferred = holder.optional === true ? 'guess' : 'reference';
      found.push({ target, link: { inferred, why, ...(site.only && { only: site.only }) }, holder, field: site.field });
    }
  };

  for (const pod of objectsAt(podTemplateOf(declared), 'spec')) {
    for (const [site, why] of POD_SITES) look(pod, site, why);
    for (const volume of objectsAt(pod, 'volumes')) {
      for (const site of VOLUME_SITES) look(volume, site, `mounts it as volume ${textAt(volume, 'name')}`);
    }
    for (const container of [...objectsAt(pod, 'initContainers'), ...objectsAt(pod, 'containers')]) {
      const why = `takes the environment of container ${textAt(container, 'name')} from it`;
      for (const site of ENVIRONMENT_SITES) look(container, site, why);
      for (const variable of objectsAt(container, 'env')) {
        for (const site of VARIABLE_SITES) look(variable, site, `reads variable ${textAt(variable, 'name')} from it`);
      }
    }
  }
  for (const [site, why] of SITES_BY_KIND.get(kindName(ref)) ?? []) look(object, site, why);
  if (isBinding(ref)) {
    const kind = textAt(object, 'roleRef.kind');
    const role = { ...named(kind, 'roleRef'), group: RBAC_GROUP };
    look(object, kind === 'Role' ? role : { ...role, clusterScoped: true }, 'grants this role');
  }
  if (isCustomResource(ref))
    look(object, named('ServiceAccount', 'spec', 'serviceAccountName'), 'acts as this ServiceAccount');
  return found;
}
