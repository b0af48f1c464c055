// To answer a query, Temporal's SDK (1.28) also gives a run the events that no workflow task has delivered yet, and keeps
// the run in its cache. The next task then delivers only the rest, whereas a replay delivers all at once. The two can
// lead to different commands, and such a history never replays. So that task is failed, which drops the run from the
// cache, and Temporal retries it at once.
import type { WorkflowInterceptors } from '@temporalio/workflow';

// The SDK's id for a query that Temporal sends on its own, outside any workflow task.
const LONE_QUERY = 'legacy_query';

export function interceptors(): WorkflowInterceptors {
  /** The number of the last event that a replay has delivered. */
  let replayedUpTo: number | null | undefined;
  let hasEarlyEvents = false;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, historyLength } = input.activation;
          const query = jobs?.[0]?.queryWorkflow;
          if (query) {
            // A task that has completed is followed by the events of its commands. If it had none, the run is
            // loaded again without need, which does no harm.
            if (query.queryId === LONE_QUERY && historyLength === replayedUpTo) hasEarlyEvents = true;
          } else if (hasEarlyEvents) {
            throw new Error(
              'A query may have delivered events early, so the worker loads the run again. Nothing is lost.',
            );
          } else {
            replayedUpTo = isReplaying ? historyLength : undefined;
          }
          next(input);
        },
      },
    ],
  };
}
