import { hasEnded, type RunReport, waitsForPerson } from '../../model/run/index.js';
import { EXIT } from '../outcome.js';

/** The exit status of a command that has followed a run this far. */
export function exitStatusOf({ state, problems, rollback }: RunReport): number {
  if (problems.length > 0) return EXIT.refused;
  if (waitsForPerson(state)) return EXIT.waiting;
  return state === 'succeeded' || (state === 'rolled-back' && rollback?.requested) ? EXIT.done : EXIT.failed;
}

/** Whether the run was refused or ended without a plan. Even with `--detach`, the exit status reports that. */
export const neverBegan = ({ state, problems, planId }: RunReport): boolean =>
  problems.length > 0 || (hasEnded(state) && !planId);
