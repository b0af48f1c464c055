// Gives a release's objects their keys, and makes members of them.

import {
  asHookMember,
  asMember,
  autoscaledKeys,
  healthOf,
  hookRef,
  type InputObject,
  ignoredFields,
  isNamespace,
  isSecret,
  type KindInfo,
  type KubeObject,
  kindKey,
  kindName,
  kindOf,
  learnKinds,
  type ObjectMember,
  type ObjectSpec,
  objectKey,
  objectsAt,
  refOf,
  withOwnership,
} from '../../../kube/index.js';
import { MultiMap } from '../../../model/core/index.js';
import type { ExpandContext } from '../../../model/input/index.js';
import { hashOf } from '../../../support/index.js';
import type { Member } from '../../contract/index.js';
import { phasesOf, placed } from '../record/manifest.js';
import type { Site } from '../record/site.js';
import type { ReleaseRef, ReleaseSpec } from '../schema.js';

export type Kinds = Map<string, KindInfo>;

/** The scopes and CRDs of these objects' kinds, by the CRDs among them or else by the cluster. */
export function kindsOf(
  releases: { site: Site; objects: KubeObject[] }[],
  recorded: ExpandContext['recorded'] = new Map(),
  plain: InputObject[] = [],
): Promise<Kinds> {
  const objects = releases.flatMap(({ site: { spec, connection }, objects }) =>
    objects.map((object) => ({ object, target: { ...spec, viaDefault: false, connection } })),
  );
  const targets = new Map(objects.map(({ target }) => [target.cluster, target]));
  const others = plain.flatMap(({ ref, object }) => {
    const target = targets.get(ref.cluster);
    return target ? { object, target } : [];
  });
  return learnKinds([...objects, ...others], { recorded } as ExpandContext);
}

/** A kind that nothing knows yet is assumed to have namespaces. Of two objects with one key the later wins, as under Helm. */
export function declareWith(
  kinds: Kinds,
  { cluster, context, namespace }: Site['spec'],
  objects: KubeObject[],
  item?: string,
): InputObject[] {
  const groups = new MultiMap<string>();
  for (const name of new Set(objects.map((object) => kindName(kindOf(object)))))
    groups.add(name.split('.', 1)[0] as string, name);
  const all = objects.map((given): InputObject => {
    const isClusterScoped = kinds.get(kindKey(cluster, kindOf(given)))?.namespaced === false;
    const object = placed(given, isClusterScoped ? '' : given.metadata.namespace || namespace);
    const ref = hookRef(refOf({ cluster, object }), object);
    return { key: objectKey(ref), ref, object, context, item, ambiguous: groups.at(object.kind).length > 1 };
  });
  return [...new Map(all.map((declared) => [declared.key, declared])).values()];
}

export const declareIn = async (site: Site, objects: KubeObject[]): Promise<InputObject[]> =>
  declareWith(await kindsOf([{ site, objects }]), site.spec, objects);

export const releaseOf = ({
  namespace,
  release,
  storageNamespace,
}: ReleaseRef): NonNullable<ObjectSpec['release']> => ({
  namespace,
  release,
  ...(storageNamespace && { storageNamespace }),
});

/** The objects of one release, with their keys. */
export interface Contents {
  /** The key of the release. */
  head: string;
  spec: Site['spec'] & Pick<ReleaseSpec, 'ignoreFields' | 'health'>;
  ordinary: InputObject[];
  hooks: InputObject[];
  /** The kinds that its crds/ folder defines, by `kindKey`. */
  folderKinds: string[];
}

export const runsOnApply = ({ object }: InputObject): boolean =>
  phasesOf(object).some((phase) => /install|upgrade|rollback/.test(phase));

export function ordinaryMembers({ head, spec, ordinary }: Contents): (ObjectMember & Member)[] {
  const release = releaseOf(spec);
  const autoscaled = autoscaledKeys(ordinary);
  // Installations that share a release agree on its members, whatever each has rendered.
  const digest = hashOf(head);
  return ordinary.map((declared) => {
    const ignore = ignoredFields(declared.ref, spec.ignoreFields, autoscaled);
    const health = healthOf(spec.health, declared.ref);
    const settings =
      ignore.length > 0 || health ? { ...(ignore.length > 0 && { ignore }), ...(health && { health }) } : undefined;
    const member = asMember({ ...declared, object: withOwnership(declared.object, release), settings }, head, {
      release,
    });
    return { ...member, digest, isShareable: isNamespace(declared.ref) };
  });
}

/** The hooks that can leave an object behind between runs. An ordinary object of the same name takes precedence. */
export function hookMembers({ head, ordinary, hooks }: Contents): ObjectMember[] {
  const taken = new Set(ordinary.map(({ key }) => key));
  const hasClaims = ordinary.some(({ object }) => objectsAt(object, 'spec.volumeClaimTemplates').length > 0);
  return hooks
    .filter((hook) => runsOnApply(hook) && !taken.has(hook.key))
    .map((hook) => ({ ...(hasClaims && isSecret(hook.object) && NEEDED_BY_CLAIMS), ...asHookMember(hook, head) }));
}

const NEEDED_BY_CLAIMS = {
  onOrphan: 'abandon',
  note: 'the claims of its StatefulSet stay, and their data may need it',
} as const;
