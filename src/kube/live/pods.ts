import type { JsonObject } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import type { LiveObject } from '../objects/object.js';
import { objectsAt, textAt, textsAt } from '../objects/paths.js';

export const PODS: Resource = { group: '', version: 'v1', kind: 'Pod', plural: 'pods', namespaced: true, verbs: [] };

/** Enough Pods to find one that shows what is wrong, without reading all of a large workload. */
const MOST_PODS = 200;

/** Returns the Pods that a workload's selector matches, newest first. For a Pod, returns that Pod. */
export async function podsOf(
  connection: Connection,
  workload: LiveObject,
  signal?: AbortSignal,
): Promise<LiveObject[]> {
  if (workload.kind === PODS.kind) return [workload];
  const labelSelector = selectorText(objectsAt(workload, 'spec.selector')[0] ?? {});
  if (!labelSelector) return [];
  const { namespace } = workload.metadata;
  const pods = await connection.list(PODS, { namespace, labelSelector, atMost: MOST_PODS, signal });
  const age = ({ metadata }: LiveObject): string => metadata.creationTimestamp ?? '';
  return pods.sort((a, b) => age(b).localeCompare(age(a)));
}

function selectorText(selector: JsonObject): string {
  const labels = Object.entries(objectsAt(selector, 'matchLabels')[0] ?? {}).map((label) => label.join('='));
  const expressions = objectsAt(selector, 'matchExpressions').map((expression) => {
    const [key, operator] = [textAt(expression, 'key'), textAt(expression, 'operator')];
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${textsAt(expression, 'values').join()})`;
  });
  return [...labels, ...expressions].join();
}

/** The statuses of a Pod's containers, in the order in which they start. */
export const containersOf = (pod: LiveObject): JsonObject[] => [
  ...objectsAt(pod, 'status.initContainerStatuses'),
  ...objectsAt(pod, 'status.containerStatuses'),
];
