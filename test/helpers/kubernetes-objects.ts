const RBAC = 'rbac.authorization.k8s.io';

/** Small valid manifests in one namespace. */
export function objectsIn(namespace) {
  const object = (apiVersion, kind, name, rest = {}) => ({ apiVersion, kind, metadata: { name, namespace }, ...rest });
  const global = (apiVersion, kind, name, rest = {}) => ({ apiVersion, kind, metadata: { name }, ...rest });
  const template = (name, pod) => ({
    metadata: { labels: { app: name } },
    spec: { containers: [{ name: 'main', image: 'example.test/app' }], ...pod },
  });
  const binding = (role, accounts) => ({
    roleRef: { apiGroup: RBAC, kind: role.kind, name: role.metadata.name },
    subjects: accounts.map((name) => ({ kind: 'ServiceAccount', name, namespace })),
  });
  return {
    object,
    namespace: global('v1', 'Namespace', namespace),
    configMap: (name, data = {}) => object('v1', 'ConfigMap', name, { data }),
    secret: (name, stringData = {}) => object('v1', 'Secret', name, { stringData }),
    account: (name) => object('v1', 'ServiceAccount', name),
    service: (name, app = name) =>
      object('v1', 'Service', name, { spec: { selector: { app }, ports: [{ port: 443 }] } }),
    deployment: (name, pod = {}, replicas = 1) =>
      object('apps/v1', 'Deployment', name, {
        spec: { replicas, selector: { matchLabels: { app: name } }, template: template(name, pod) },
      }),
    job: (name, pod = {}) =>
      object('batch/v1', 'Job', name, { spec: { template: template(name, { restartPolicy: 'Never', ...pod }) } }),
    role: (name, rules = []) => object(`${RBAC}/v1`, 'Role', name, { rules }),
    clusterRole: (name, rules = []) => global(`${RBAC}/v1`, 'ClusterRole', name, { rules }),
    roleBinding: (name, role, ...accounts) => object(`${RBAC}/v1`, 'RoleBinding', name, binding(role, accounts)),
    clusterRoleBinding: (name, role, ...accounts) =>
      global(`${RBAC}/v1`, 'ClusterRoleBinding', name, binding(role, accounts)),
    crd: (group, kind, plural) =>
      global('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, {
        spec: {
          group,
          scope: 'Namespaced',
          names: { kind, plural },
          versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
        },
      }),
    /** Fails closed unless `settings` says otherwise. */
    webhook: (name, service, rule, settings = {}) =>
      global('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
        webhooks: [
          {
            name: 'check.example.test',
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
            clientConfig: { service: { namespace, name: service } },
            rules: [{ apiGroups: ['*'], apiVersions: ['*'], ...rule }],
            ...settings,
          },
        ],
      }),
    apiService: (group, service) =>
      global('apiregistration.k8s.io/v1', 'APIService', `v1.${group}`, {
        spec: { group, version: 'v1', service: { namespace, name: service } },
      }),
  };
}

export const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });

export const annotated = (object, annotations) =>
  withMetadata(object, { annotations: { ...object.metadata.annotations, ...annotations } });

/** Part of a pod spec. */
export const mounting = (...configMaps) => ({
  volumes: configMaps.map((name, index) => ({ name: `v${index}`, configMap: { name } })),
});

export const managing = (group, resource, verbs = ['get', 'update']) => [
  { apiGroups: [group], resources: [resource], verbs },
];

/** Shorthands for tests that spread over many namespaces. `more` is merged in, and its `metadata` into the metadata. */
const shorthand =
  (make) =>
  (name, namespace?, { metadata = {}, ...more } = {}) => ({
    ...withMetadata(make(objectsIn(namespace), name), metadata),
    ...more,
  });

export const namespace = (name, more?) => shorthand((its) => its.namespace)(name, name, more);
export const configMap = shorthand((its, name) => its.configMap(name, { key: 'value' }));
export const secret = shorthand((its, name) => its.secret(name));
export const widget = (group, name, namespace?, more?) =>
  shorthand((its) => its.object(`${group}/v1`, 'Widget', name))(name, namespace, more);

/** Defines the kind Widget in `group`. The first version is stored; one given as `-v1` is not served. */
export function widgetDefinition(group, { scope = 'Namespaced', versions = ['v1'] } = {}) {
  const crd = objectsIn().crd(group, 'Widget', 'widgets');
  const versionOf = (name, index) => ({
    ...crd.spec.versions[0],
    name: name.replace('-', ''),
    served: !name.startsWith('-'),
    storage: index === 0,
  });
  return { ...crd, spec: { ...crd.spec, scope, versions: versions.map(versionOf) } };
}

/** Nothing backs it, so it is never available. */
export function brokenApiService(group) {
  const service = objectsIn('default').apiService(group, 'missing');
  return { ...service, spec: { ...service.spec, groupPriorityMinimum: 100, versionPriority: 100 } };
}
