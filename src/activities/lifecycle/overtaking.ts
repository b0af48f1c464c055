import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { passingOver } from '../../model/core/index.js';
import { hasEnded, waitsForPerson } from '../../model/run/index.js';
import { type RunRow, revisionFactsOf, type Store } from '../../store/index.js';

// Starts that are closer than this count as simultaneous, since the clocks of Temporal's hosts can differ.
const SIMULTANEOUS_MS = 1000;
// The clocks of runners that share PostgreSQL may differ by 2 s more.
const SIMULTANEOUS_ELSEWHERE_MS = SIMULTANEOUS_MS + 2000;

/** Whether a run in another Temporal, which cannot be asked for its start, was admitted clearly later than this one. */
const isOvertakenElsewhere = (own: RunRow, other: RunRow): boolean =>
  other.temporal !== own.temporal &&
  (revisionFactsOf(other).admittedAt ?? 0) - (revisionFactsOf(own).admittedAt ?? Infinity) > SIMULTANEOUS_ELSEWHERE_MS;

/** An expiry gives way to any open run, which it would else supersede, apart from an expiry that waits for a person. */
export const keepsExpiryOut = (run: RunRow): boolean =>
  !hasEnded(run.state) && !(revisionFactsOf(run).isExpiry && waitsForPerson(run.state));

/** Whether the other run was started clearly later than this one, whose workflow began no earlier than `startedAt`. */
export async function isOvertaken({ kind }: Store, own: RunRow, other: RunRow, startedAt: number): Promise<boolean> {
  if (revisionFactsOf(own).isExpiry && keepsExpiryOut(other)) return true;
  // An expiry declares nothing, so it undoes no run.
  if (revisionFactsOf(other).isExpiry) return false;
  // Jobs that keep the store in a cluster plan only in their turn, and their clocks need not agree.
  if (kind === 'postgres' && isOvertakenElsewhere(own, other)) return true;
  if ((revisionFactsOf(other).admittedAt ?? Infinity) < startedAt) return false;
  // An apply and a destroy keep their order however close their starts, or the earlier would undo the later.
  const areOpposed =
    revisionFactsOf(other).mode !== undefined && revisionFactsOf(own).mode !== revisionFactsOf(other).mode;
  return (await startedAfter(own, other)) > (areOpposed ? 0 : SIMULTANEOUS_MS);
}

type Workflow = Pick<RunRow, 'id' | 'workflow_id'>;

/** How many milliseconds after `own` the other workflow began. It is 0 if this Temporal does not know one of them. */
export async function startedAfter(own: Workflow, other: Workflow): Promise<number> {
  const { client } = Context.current();
  const startOf = async ({ id, workflow_id }: Workflow): Promise<number> => {
    const { executionTime, startTime } = await client.workflow.getHandle(workflow_id, id).describe();
    return (executionTime ?? startTime).getTime();
  };
  const starts = await Promise.all([startOf(own), startOf(other)]).catch(passingOver(WorkflowNotFoundError));
  return starts ? starts[1] - starts[0] : 0;
}
