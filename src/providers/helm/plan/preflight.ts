// Dry-runs the objects that an upgrade changes, by the rules for plain objects.

import { isDeepStrictEqual } from 'node:util';
import {
  autoscaledKeys,
  ignoredFields,
  isCustomResource,
  type KubeObject,
  namespaceKey,
  type ObjectApply,
  type ObjectPreflight,
  objectName,
  parseObjectKey,
  preflightObjects,
} from '../../../kube/index.js';
import { mask } from '../../../support/index.js';
import type { PlannedApply, Preflight, PreflightContext } from '../../contract/index.js';
import { helmMajorVersion } from '../program/run.js';
import type { Member } from '../release/manifest.js';
import type { ReleaseHandle, ReleaseSpec } from '../schema.js';

/** What a plan has rendered for a release. */
export interface Rendering {
  before: Map<string, Member>;
  members: Map<string, Member>;
  /** The release was last applied client-side. */
  clientSide: boolean;
  /** The secrets and imported values that it was rendered with, to be masked. */
  hidden: string[];
}

/** By the spec of a declared release, for as long as its plan is being made. Rendering again would take seconds. */
export const renderings = new WeakMap<ReleaseSpec, Rendering>();

const contentOf = ({ metadata: _, ...content }: KubeObject): unknown => content;

/**
 * The members that are new or changed, as the applies of plain objects. A new chart version often changes a label on
 * every object, so those that differ only in their metadata are left out unless `thorough`.
 */
export function objectApplies(
  { name, spec, handle, isNew }: Omit<PlannedApply<ReleaseSpec>, 'key'>,
  { before, members }: Pick<Rendering, 'before' | 'members'>,
  thorough: boolean,
): ObjectApply[] {
  const autoscaled = autoscaledKeys(members.values());
  const { replaced } = (handle ?? {}) as ReleaseHandle;
  const compared = thorough ? (object: KubeObject) => object : contentOf;
  return [...members.values()].flatMap(({ key, ref, object: rendered }) => {
    const old = before.get(key)?.object;
    if (old && isDeepStrictEqual(compared(old), compared(rendered))) return [];
    const { namespace: _, ...metadata } = rendered.metadata;
    const object = { ...rendered, metadata: { ...metadata, ...(ref.namespace && { namespace: ref.namespace }) } };
    const settings = { ignore: ignoredFields(ref, spec.ignoreFields, autoscaled) };
    return {
      key,
      name: objectName(ref, name),
      spec: { cluster: spec.cluster, context: spec.context, object, settings },
      wasReplaced: replaced?.keys.includes(key),
      isNew: isNew || !old,
      isInRelease: true,
    };
  });
}

export async function preflight(
  releases: PlannedApply<ReleaseSpec>[],
  context: PreflightContext,
): Promise<Preflight[]> {
  return (await Promise.all(releases.map((release) => preflightRelease(release, context)))).flat();
}

async function preflightRelease(release: PlannedApply<ReleaseSpec>, context: PreflightContext): Promise<Preflight[]> {
  const { key, spec } = release;
  const rendering = renderings.get(spec);
  if (!rendering) return [];
  const applies = objectApplies(release, rendering, context.thorough);
  const answers = await preflightObjects(applies, insideRelease(release, rendering, context));
  const isClientSide = rendering.clientSide || (await helmMajorVersion()) < 4;
  // Imported values may change, and a chart may look up what an earlier step creates.
  const mayRenderOtherwise = JSON.stringify(spec.values).includes('${{') || context.following(() => true).has(key);
  const stands = ({ cause }: ObjectPreflight): boolean =>
    // A client-side upgrade only warns of an unknown field.
    cause === 'malformed' ? !isClientSide : !mayRenderOtherwise || cause !== 'invalid';

  return answers.map((answer): Preflight => {
    const ref = parseObjectKey(answer.key);
    const said = answer.refusal && `${ref && objectName(ref)}: ${mask(answer.refusal, rendering.hidden)}`;
    const { replace, mayReplace, deleteFirst } = answer;
    // The objects' own warnings are left out. A missing CRD or Namespace is normal for a chart, which brings its own.
    return { key, replace, mayReplace, deleteFirst, ...(stands(answer) ? { refusal: said } : { warning: said }) };
  });
}

/** Returns the context for checking a release's objects. It adds what the release itself creates before them. */
function insideRelease(
  { key, spec }: PlannedApply<ReleaseSpec>,
  { members }: Rendering,
  context: PreflightContext,
): PreflightContext {
  const all = [...members.values()];
  // A hook may create any Namespace but the release's own.
  const namespaces = all.flatMap(({ ref }) => (ref.namespace && ref.namespace !== spec.namespace ? ref.namespace : []));
  const coming = [...namespaces, ...(spec.createNamespace ? [spec.namespace] : [])];
  // Helm applies these before the other objects. The kinds of custom resources may come from crds/ or from a hook.
  const early = all.filter(({ ref }) => ['Namespace', 'ServiceAccount', 'ConfigMap', 'Secret'].includes(ref.kind));
  const custom = all.filter(({ ref }) => isCustomResource(ref));
  return {
    ...context,
    changing: new Set([
      ...context.changing,
      ...members.keys(),
      ...coming.map((name) => namespaceKey(spec.cluster, name)),
    ]),
    following(isCause) {
      const isAfter = context.following(isCause).has(key) || early.some((member) => isCause(member.key));
      return new Set((isAfter ? all : custom).map((member) => member.key));
    },
  };
}
