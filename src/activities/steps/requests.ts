import { at } from '../../model/core/index.js';
import { isDone } from '../../model/plan/index.js';
import { type Db, readRecords, type StepScope, type StepState, setRequests, writeSteps } from '../../store/index.js';
import { abandon } from './delete.js';
import type { Work } from './operation.js';

/**
 * Carries out the `resume` and `skip` that were sent while these steps were running, and returns the steps' new states.
 * No attempt may have a lock on their things.
 */
export async function carryOutRequests(work: Work, tx: Db, scope: StepScope, steps: StepState[]): Promise<StepState[]> {
  const states = steps.flatMap(({ node, since, waiting, request }) =>
    request ? [{ ...request, node, since, waiting }] : [],
  );
  if (states.length === 0) return states;
  await writeSteps(tx, scope, states);
  await setRequests(tx, scope, nodesOf(states), undefined);
  // The record of a skipped apply stays dirty, so the next run applies the thing again.
  if (scope.phase === 'apply') return states;
  const keys = nodesOf(states.filter(({ outcome }) => isDone(outcome))).map((node) => at(work.plan.orphans, node));
  const records = [...(await readRecords(tx, work.run.installation, keys)).values()];
  await abandon(work, tx, records);
  return states;
}

const nodesOf = (states: StepState[]): number[] => states.map(({ node }) => node);
