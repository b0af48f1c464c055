// In a plan of store format 2 or earlier, a release was one step. No such step can run any more, so all steps of its
// phase are held, and the run plans again.

import { typeInKey } from '../../model/core/index.js';
import type { Phase } from '../../model/plan/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import type { Providers } from '../../providers/contract/index.js';
import type { Verdict } from './operation.js';

export const OUTDATED: Verdict = {
  outcome: 'held',
  reason: 'its plan was made by an earlier version, and is made again',
};

export function isOutdated(providers: Providers, plan: StoredPlan, phase: Phase): boolean {
  if (plan.format) return false;

  const keys = phase === 'apply' ? plan.applies.map((step) => step?.item.key ?? '') : plan.orphans;
  return keys.some((key) => providers.get(typeInKey(key))?.open);
}
