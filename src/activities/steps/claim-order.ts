import { reach } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { blocksOthers, Scheduler } from '../../model/plan/index.js';
import { readStepRange, type StepScope } from '../../store/index.js';
import { placeOf } from './claims.js';
import type { Work } from './operation.js';

/**
 * Planned to go is not gone. Says of each orphan among the claims whether its step has ended without deleting it, and
 * whether the deletion at `node` can wait for it.
 */
export async function withOrder(
  { runtime, plan }: Work,
  scope: StepScope,
  node: number,
  claims: Claim[],
): Promise<Claim[]> {
  if (scope.phase !== 'delete' || !claims.some(({ due }) => due)) return claims;
  const nodes = plan.graphs.delete;
  const scheduler = new Scheduler(nodes, false, await readStepRange(runtime.store.db, scope));
  const behind = new Set(
    reach(
      nodes.map(({ next }) => next),
      [node],
    ),
  );
  return claims.map((claim): Claim => {
    const other = claim.due ? placeOf(plan, claim.claimant ?? claim.key) : undefined;
    if (other === undefined) return claim;
    const outcome = scheduler.results.get(other)?.outcome;
    if (outcome === 'held') return { ...claim, due: false, held: true };
    if (behind.has(other)) return { ...claim, comes: 'behind' };
    const isLater = scheduler.waveOf(other) > scheduler.waveOf(node) && !blocksOthers(outcome);
    return isLater ? { ...claim, comes: 'later' } : claim;
  });
}
