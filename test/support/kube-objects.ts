import { objectsIn, withMetadata } from './kubernetes-objects.js';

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
