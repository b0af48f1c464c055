import { isDeepStrictEqual } from 'node:util';
import {
  ApiError,
  controlledFields,
  dryRun,
  type Endpoint,
  hasPlaceholders,
  isAutoscaled,
  type KubeObject,
  type Metadata,
  type ObjectSpec,
  REPLICAS,
  refOf,
} from '../../../kube/index.js';
import { passingOver, valueAt } from '../../../model/core/index.js';
import type { Observation, Subject } from '../../contract/index.js';
import { handleIn, intentOf } from '../handle.js';

type State = Observation['state'];

/** Metadata shows that some field has changed, but not whether it was one that a controller keeps. */
export function mayHaveControlledChange({ spec, uid, handle }: Subject<ObjectSpec>, seen: Observation): boolean {
  if (uid === undefined || uid !== seen.uid) return false;
  if (seen.state !== 'drifted') return handleIn(handle).autoscaled === true;
  const hasReplicas = valueAt(spec.object, ['spec', 'replicas']) !== undefined;
  return hasReplicas || controlledFields(spec.object, spec.settings?.ignore).length > 0;
}

/** Corrects what the metadata suggested, so that a change to a controlled field is not drift. */
export async function stateApartFromControlled(
  endpoint: Endpoint,
  subject: Subject<ObjectSpec>,
  metadata: Metadata,
  state: State,
): Promise<State> {
  const { connection, resource } = endpoint;
  const { object, settings } = subject.spec;
  const ref = refOf(subject.spec);
  const outline = { ...object, metadata };
  const isScaled = await isAutoscaled(connection, ref, outline);
  // Once the autoscaler is gone, the manifest's replicas count again.
  if (state !== 'drifted') return isScaled ? state : 'drifted';
  if (!isScaled && controlledFields(object, settings?.ignore, outline).length === 0) return state;
  const live = await connection.get(resource, ref);
  if (!live || live.metadata.deletionTimestamp) return state;
  if (hasPlaceholders(object)) return 'present';
  const result = await dryRun(endpoint, intentOf(subject), live).catch(passingOver(ApiError));
  if (!result || !isDeepStrictEqual(contentOf(result), contentOf(live))) return 'drifted';
  // A step has to finish the adoption, or to record the autoscaler.
  const { takenOver, autoscaled } = handleIn(subject.handle);
  return takenOver && (autoscaled || !isScaled || settings?.ignore?.includes(REPLICAS)) ? 'current' : 'present';
}

function contentOf({ status: _, metadata, ...content }: KubeObject): unknown {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  return { content, labels, annotations, finalizers, ownerReferences };
}
