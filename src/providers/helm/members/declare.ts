// Gives a release's objects their keys, and makes members of them.

import {
  asHookMember,
  asMember,
  autoscaledKeys,
  hookRef,
  type InputObject,
  isNamespace,
  isSecret,
  type KindInfo,
  type KubeObject,
  learnKinds,
  type ObjectMember,
  objectKey,
  objectsAt,
  objectsOutOfScope,
  placedBy,
  refOf,
  settingsFor,
  sharedKindNames,
  withOwnership,
} from '../../../kube/index.js';
import type { ExpandContext } from '../../../model/input/index.js';
import { requireInScope } from '../../../model/input/index.js';
import { hashOf } from '../../../support/index.js';
import type { Member } from '../../contract/index.js';
import { phasesOf } from '../record/manifest.js';
import type { Site } from '../record/site.js';
import type { ReleaseSpec } from '../schema.js';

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

/** Of two objects with one key the later wins, as under Helm. */
export function declareWith(
  kinds: Kinds,
  { cluster, context, namespace }: Site['spec'],
  objects: KubeObject[],
  item?: string,
): InputObject[] {
  const ambiguous = sharedKindNames(objects);
  const all = objects.map((given): InputObject => {
    const object = placedBy(kinds, cluster, given, namespace);
    const ref = hookRef(refOf({ cluster, object }), object);
    return { key: objectKey(ref), ref, object, context, item, ambiguous: ambiguous.has(object.kind) };
  });
  return [...new Map(all.map((declared) => [declared.key, declared])).values()];
}

export const declareIn = async (site: Site, objects: KubeObject[]): Promise<InputObject[]> =>
  declareWith(await kindsOf([{ site, objects }]), site.spec, objects);

/**
 * Throws unless the objects are in the release's scope. Steps ask as well as the plan: a rendering may depend on
 * imports, and Helm's record is in a Namespace that the tenant can write to.
 */
export async function requireObjectsInScope(site: Site<ReleaseSpec>, objects: () => KubeObject[]): Promise<void> {
  const { namespaces } = site.spec;
  if (namespaces) requireInScope(objectsOutOfScope({ namespaces }, await declareIn(site, objects())));
}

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
  const { namespace, storageNamespace } = spec;
  const release = { namespace, release: spec.release, ...(storageNamespace && { storageNamespace }) };
  const autoscaled = autoscaledKeys(ordinary);
  // Installations that share a release agree on its members, whatever each has rendered.
  const digest = hashOf(head);
  return ordinary.map((declared) => {
    const settings = settingsFor(declared.ref, spec, autoscaled);
    const object = withOwnership(declared.object, release);
    const member = asMember({ ...declared, object, settings }, head, { release });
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

/** For a base. A pre-delete hook may remove what the release's own controller has made. */
export const cleanUpFacts = (contents: Contents | undefined): { cleansUp?: true } =>
  contents?.hooks.some(({ object }) => phasesOf(object).includes('pre-delete')) ? { cleansUp: true } : {};
