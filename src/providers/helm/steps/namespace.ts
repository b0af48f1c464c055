// The Namespace that `createNamespace` makes. It goes with the last of the installation's releases in it, if it is empty.

import {
  checkCascade,
  HELM_MANAGER,
  ignoring,
  isNamespace,
  kindOf,
  type LiveObject,
  NAMESPACE,
  NAMESPACES,
  namespaceKey,
  type ObjectRef,
  ONLY_IF_ABSENT,
  objectName,
  whyKept,
  whyStillThere,
  withOwnership,
} from '../../../kube/index.js';
import type { Claim } from '../../../model/input/index.js';
import type { Content } from '../record/history.js';
import { ordinaryObjects } from '../record/manifest.js';
import type { Site } from '../record/site.js';
import type { ReleaseHandle, ReleaseRef } from '../schema.js';
import type { ReleaseStep } from './hooks.js';

/** Tells a second release of the installation to record the Namespace too. Only that record allows a deletion. */
const MADE_FOR = 'coppice.dev/made-for';

export const namespaceOf = ({ cluster, namespace: name }: ReleaseRef): ObjectRef => ({
  ...NAMESPACE,
  cluster,
  namespace: '',
  name,
});

/** Helm's record needs its Namespace before any member is applied, even if that Namespace is one of them. */
export async function createNamespace(
  { spec, connection, handle, signal, step }: ReleaseStep,
  content: Content,
): Promise<void> {
  const name = spec.namespace;
  const isMember = ordinaryObjects(content).some(
    (object) => isNamespace(kindOf(object)) && object.metadata.name === name,
  );
  if (!isMember && !spec.createNamespace) return;
  const read = (): Promise<LiveObject | undefined> =>
    connection.get(NAMESPACES, { name }, { metadataOnly: true, signal });
  // An account that may not read Namespaces is assumed to have the one that it needs.
  const found = await read().then((live) => ({ live }), ignoring(403));
  if (!found) return;
  const bare = { apiVersion: 'v1', kind: NAMESPACE.kind, metadata: { name, labels: { name }, ...ONLY_IF_ABSENT } };
  const marked = { ...bare, metadata: { ...bare.metadata, annotations: { [MADE_FOR]: step.installation } } };
  const create = (): Promise<LiveObject | undefined> =>
    connection
      .apply(NAMESPACES, isMember ? withOwnership(bare, spec) : marked, { manager: HELM_MANAGER, signal })
      .catch(ignoring(409));
  const live = found.live ?? (await create()) ?? (await read());
  if (live?.metadata.annotations?.[MADE_FOR] === step.installation) handle.namespaceUid = live.metadata.uid;
}

/** The Namespace that was made for the release, unless it is gone or has a record. `stays` says why it cannot go. */
export async function madeNamespace(
  { spec, connection, signal }: Site,
  { createdNamespace, namespaceUid }: ReleaseHandle,
  claims: (keys: string[]) => Promise<Claim[]>,
  isPlan = false,
): Promise<{ live: LiveObject; stays?: string } | undefined> {
  if (!(createdNamespace || namespaceUid) || (await claims([namespaceKey(spec.cluster, spec.namespace)])).length > 0)
    return undefined;
  const ref = namespaceOf(spec);
  const live = await connection.get(NAMESPACES, ref, { signal }).catch(ignoring(403));
  if (live && !namespaceUid) return { live, stays: 'createNamespace made it, and its UID was not recorded' };
  if (!live || live.metadata.uid !== namespaceUid) return undefined;
  if (live.metadata.deletionTimestamp) return { live };
  const obstacle = await checkCascade(connection, ref, live, { claims, signal });
  const contents = obstacle && ('held' in obstacle ? obstacle.held : isPlan ? undefined : obstacle.pending);
  return { live, stays: whyKept(ref, live.metadata) ?? contents };
}

/** Returns what the deletion waits for. */
export async function deleteMadeNamespace(work: ReleaseStep): Promise<string | undefined> {
  const { spec, connection, handle, step, signal } = work;
  const { live, stays } = (await madeNamespace(work, handle, (keys) => step.claims(keys))) ?? {};
  if (!live || stays) return undefined;
  const name = objectName(namespaceOf(spec));
  if (live.metadata.deletionTimestamp) return `${name}: ${whyStillThere(live)}`;
  const options = { preconditions: { uid: live.metadata.uid }, propagationPolicy: 'Background' } as const;
  const isGone = await connection.delete(NAMESPACES, live.metadata, options, signal).catch(ignoring(404, 409));
  return isGone === false ? `${name}: it is terminating` : undefined;
}
