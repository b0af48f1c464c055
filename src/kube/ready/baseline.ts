import { valueAt } from '../../model/core/index.js';
import { hashOf } from '../../support/index.js';
import { type Condition, conditionsOf } from '../objects/conditions.js';
import type { KubeObject } from '../objects/object.js';

/** What an object's status was at the moment of an apply that changed its spec. Its controller had not seen that spec yet. */
export type Baseline = {
  generation: number;
  /** By this worker's clock. */
  at: number;
  /** Digests. `status` is absent if the object had none. */
  status?: string;
  conditions: string[];
};

const digestOf = (value: unknown): string => hashOf(value).slice(0, 12);

export function baselineOf(live: KubeObject): Baseline {
  return {
    generation: live.metadata.generation ?? 0,
    at: Date.now(),
    ...(hasStatus(live) && { status: digestOf(live.status) }),
    conditions: conditionsOf(live).map(digestOf),
  };
}

export const hasStatus = ({ status }: KubeObject): boolean => Object.keys(status ?? {}).length > 0;

/** Whether nothing has written the status since the apply. */
export const isUntouched = (live: KubeObject, before: Baseline | undefined): boolean =>
  before !== undefined && before.status === (hasStatus(live) ? digestOf(live.status) : undefined);

/** Whether the condition has not changed since the apply. A controller that still agrees with it may leave it so. */
export const isUnchanged = (condition: Condition, before: Baseline | undefined): boolean =>
  before?.conditions.includes(digestOf(condition)) === true;

/** Whether a condition or a status says that it is about the applied spec. Undefined if it does not say. */
function hasSeen(observed: unknown, live: KubeObject, before: Baseline | undefined): boolean | undefined {
  // Where the status is no subresource, writing it counts as a generation too.
  const wanted = before?.generation ?? live.metadata.generation ?? 0;
  return typeof observed === 'number' ? observed >= wanted : undefined;
}

export const statusHasSeen = (live: KubeObject, before?: Baseline): boolean | undefined =>
  hasSeen(valueAt(live, ['status', 'observedGeneration']), live, before);

/** A controller that does not fill in a condition's generation may leave a 0 there. */
export const conditionHasSeen = (condition: Condition, live: KubeObject, before?: Baseline): boolean | undefined =>
  hasSeen(condition.observedGeneration || undefined, live, before);
