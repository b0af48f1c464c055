// Helm deletes what an upgrade drops, unless the live object has Helm's keep annotation. Coppice sets that for the
// duration of the upgrade, and deletes the object later, in its wave. kube/delete/shield.ts tells a shield from a keep marker.

import pLimit from 'p-limit';
import {
  builtIn,
  hasKeepPolicy,
  ignoring,
  type KubeObject,
  RESOURCE_POLICY,
  releaseKey,
  SHIELD_MANAGER,
} from '../../../kube/index.js';
import { hashOf } from '../../../support/index.js';
import { AT_ONCE, findPresent, type Present } from '../release/present.js';
import { save, type Work } from '../release/work.js';

const REPLICA_SETS = builtIn('apps/v1', 'ReplicaSet');

/** Each release has its own, so that one upgrade cannot remove the shield that another relies on. */
const managerOf = ({ spec }: Work): string => `${SHIELD_MANAGER}-${hashOf(releaseKey(spec)).slice(0, 10)}`;

/** Applies only these annotations, as the shield's field manager. The uid keeps the apply from creating an object. */
async function annotate(work: Work, { resource, live }: Present, annotations?: Record<string, string>): Promise<void> {
  const { name, namespace, uid } = live.metadata;
  const object = { apiVersion: live.apiVersion, kind: live.kind, metadata: { name, namespace, uid, annotations } };
  await work.connection
    .apply(resource, object as KubeObject, { manager: managerOf(work), signal: work.signal })
    .catch(async (error: unknown) => {
      // The apply fails if the object has been deleted since it was read. Such an object needs no shield.
      if ((await work.connection.get(resource, live.metadata, { metadataOnly: true }))?.metadata.uid === uid)
        throw error;
    });
}

/** Keeps Helm from deleting these objects. Their keys are saved first, so that any later step can remove the shields. */
export async function raiseShields(work: Work, objects: Present[]): Promise<void> {
  work.handle.shielded = objects.length > 0 ? objects.map(({ key }) => key) : undefined;
  await save(work);
  await pLimit(AT_ONCE).map(objects, async (object) => {
    const { resource, live } = object;
    // A marker such as "Keep" is respelled first. The shield would otherwise replace it, and take it away afterwards.
    if (hasKeepPolicy(live.metadata) && live.metadata.annotations?.[RESOURCE_POLICY] !== 'keep') {
      await work.connection.patch(
        resource,
        live.metadata,
        { metadata: { annotations: { [RESOURCE_POLICY]: 'keep' } } },
        work.signal,
      );
    }
    await annotate(work, object, { [RESOURCE_POLICY]: 'keep' });
  });
}

/** Removes the release's shields. A keep marker that someone else has set stays, since its field manager still owns it. */
export async function lowerShields(work: Work): Promise<void> {
  if (!work.handle.shielded) return;
  const objects = await findPresent(work, work.handle.shielded);
  const isShielded = ({ live }: Present): boolean =>
    live.metadata.managedFields?.some(({ manager }) => manager === managerOf(work)) === true;
  await pLimit(AT_ONCE).map(objects, async (object) => {
    if (isShielded(object)) await annotate(work, object);
    if (object.ref.kind === 'Deployment' && !hasKeepPolicy(object.live.metadata)) await clearReplicaSets(work, object);
  });
  delete work.handle.shielded;
  await save(work);
}

/** The controller of a Deployment copies its annotations to its ReplicaSet, and never removes one. */
async function clearReplicaSets({ connection, signal }: Work, { live }: Present): Promise<void> {
  const { namespace, uid } = live.metadata;
  const sets = await connection.list(REPLICA_SETS, { namespace, metadataOnly: true, signal }).catch(ignoring(403));
  for (const { metadata } of sets ?? []) {
    if (!metadata.annotations?.[RESOURCE_POLICY] || !metadata.ownerReferences?.some((owner) => owner.uid === uid))
      continue;
    await connection
      .patch(REPLICA_SETS, metadata, { metadata: { annotations: { [RESOURCE_POLICY]: null } } }, signal)
      .catch(ignoring(403, 404));
  }
}
