import type { JsonObject } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import { PODS } from '../objects/built-in.js';
import type { LiveObject } from '../objects/object.js';
import { objectsAt, textAt, textsAt } from '../objects/paths.js';

/** Enough Pods to find one that shows what is wrong, without reading all of a large workload. */
const MOST_PODS = 200;

/** Returns the Pods that a workload's selector matches, newest first. For a Pod, returns that Pod. */
export async function podsOf(
  connection: Connection,
  workload: LiveObject,
  signal?: AbortSignal,
): Promise<LiveObject[]> {
  if (workload.kind === PODS.kind) return [workload];
  const labelSelector = selectorOf(workload);
  if (!labelSelector) return [];
  const { namespace } = workload.metadata;
  const pods = await connection.list(PODS, { namespace, labelSelector, atMost: MOST_PODS, signal });
  const age = ({ metadata }: LiveObject): string => metadata.creationTimestamp ?? '';
  return pods.sort((a, b) => age(b).localeCompare(age(a)));
}

/** The workload's selector as the text of a query. Empty if it has none. */
export function selectorOf(workload: LiveObject): string {
  const [selector] = objectsAt(workload, 'spec.selector');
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
