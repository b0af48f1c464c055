// What RBAC objects say, in manifests and in the cluster alike.
import type { InputObject } from '../objects/declared.js';
import { isCustomResource, podTemplateOf, RBAC_GROUP } from '../objects/kinds.js';
import { objectKey } from '../objects/object.js';
import { objectsAt, textAt, textsAt } from '../objects/paths.js';

type Manifest = Pick<InputObject, 'ref' | 'object'>;

/** What a role allows on one resource of one group. Either may be `*`. */
export interface Rule {
  group: string;
  resource: string;
  /** Set if the rule is for one of the two subresources that only a controller writes. */
  part?: 'status' | 'finalizers';
  verbs: string[];
  /** Empty if the rule is for all objects. */
  names: string[];
}

/** A role's rules. Those for other subresources, such as `scale`, say nothing about the objects and are left out. */
export const rulesOf = ({ object }: Manifest): Rule[] =>
  objectsAt(object, 'rules').flatMap((rule) => {
    const [verbs, names] = [textsAt(rule, 'verbs'), textsAt(rule, 'resourceNames')];
    return textsAt(rule, 'resources').flatMap((text) => {
      const [resource = '', part] = text.split('/');
      const isForController = resource !== '*' && (part === 'status' || part === 'finalizers');
      if (part !== undefined && !isForController) return [];
      return textsAt(rule, 'apiGroups').map((group) => ({
        group,
        resource,
        part: isForController ? part : undefined,
        verbs,
        names,
      }));
    });
  });

/** Returns the RBAC user and group names of the ServiceAccount that the object runs as. */
export function identitiesOf(manifest: Manifest): string[] {
  const { ref, object } = manifest;
  const template = podTemplateOf(manifest);
  const account = template
    ? textAt(template, 'spec.serviceAccountName') || textAt(template, 'spec.serviceAccount') || 'default'
    : isCustomResource(ref) && textAt(object, 'spec.serviceAccountName');
  if (!account) return [];
  return [
    `system:serviceaccount:${ref.namespace}:${account}`,
    `system:serviceaccounts:${ref.namespace}`,
    'system:serviceaccounts',
  ];
}

export const subjectsOf = ({ ref, object }: Manifest): string[] =>
  objectsAt(object, 'subjects').map((subject) =>
    subject.kind === 'ServiceAccount'
      ? `system:serviceaccount:${textAt(subject, 'namespace') || ref.namespace}:${textAt(subject, 'name')}`
      : textAt(subject, 'name'),
  );

export function roleKeyOf({ ref, object }: Manifest): string {
  const [kind, name] = [textAt(object, 'roleRef.kind'), textAt(object, 'roleRef.name')];
  const namespace = kind === 'Role' ? ref.namespace : '';
  return objectKey({ cluster: ref.cluster, group: RBAC_GROUP, kind, namespace, name });
}

export const isClusterAdmin = ({ object }: Manifest): boolean =>
  textAt(object, 'roleRef.kind') === 'ClusterRole' && textAt(object, 'roleRef.name') === 'cluster-admin';
