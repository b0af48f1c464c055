import { valueAt } from '../../model/core/index.js';
import type { KubeObject } from './object.js';

export type Condition = {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
};

export function conditionsOf(object: KubeObject): Condition[] {
  const conditions = valueAt(object, ['status', 'conditions']);
  return Array.isArray(conditions) ? (conditions.filter(Boolean) as Condition[]) : [];
}

export const conditionOf = (object: KubeObject, type: string): Condition | undefined =>
  conditionsOf(object).find((condition) => condition.type === type);

export const isTrue = (object: KubeObject, type: string): boolean => conditionOf(object, type)?.status === 'True';

/** Formats a condition, for example as `Ready is False (NoBackend: nothing listens)`. */
export function describeCondition({ type, status, reason, message }: Condition): string {
  const detail = [reason, message].filter(Boolean).join(': ');
  return `${type} is ${status}${detail && ` (${detail})`}`;
}
