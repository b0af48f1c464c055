import { type ObjectSpec, preflightObjects } from '../../../kube/index.js';
import type { PlannedApply, Preflight, PreflightContext } from '../../contract/index.js';
import { handleIn, intentOf } from '../handle.js';
import { isNeverUpdated, isStub } from '../policies.js';

export const preflight = (applies: PlannedApply<ObjectSpec>[], context: PreflightContext): Promise<Preflight[]> =>
  preflightObjects(
    applies
      .filter(({ spec }) => !isStub(spec))
      .map((apply) => ({
        ...apply,
        ...intentOf(apply),
        wasReplaced: handleIn(apply.handle).replacedIn !== undefined,
        isNeverUpdated: isNeverUpdated(apply),
      })),
    context,
  );
