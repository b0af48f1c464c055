// Temporal gives up on an attempt in the same way whether its worker has died or only stalled. So a worker that is still
// there says so in the workflow's history, and the next attempt reads that before it blames the input.
import { Context } from '@temporalio/activity';
import { valueAt } from '../model/core/index.js';
import { type ActivityNews, NEWS_SIGNAL } from '../model/run/index.js';
import { firstValueIn, poll } from '../support/index.js';
import { mayBeLate, recentEvents } from './lifecycle/chains.js';
import { tellWorkflow } from './news.js';

const ALIVE_EVERY_MS = 5000;
/** How long the workers of earlier attempts get to come back. */
const PATIENCE_MS = 30_000;
const POLL_MS = 1000;

/** Runs the current attempt's work, and shows that its worker is alive if Temporal may have given up on it. */
export async function provingAlive<T>(work: () => Promise<T>): Promise<T> {
  const context = Context.current();
  const { activityId, attempt } = context.info;
  const tell = (hasEnded: boolean): void => void tellWorkflow({ alive: { activityId, attempt, hasEnded } }, context);
  const timer = setInterval(() => context.cancellationSignal.aborted && tell(false), ALIVE_EVERY_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    if (mayBeLate(context)) tell(true);
  }
}

/** Whether the workers of at least `most` of these earlier attempts have never come back. */
export async function haveDied(attempts: number[], most: number): Promise<boolean> {
  const context = Context.current();
  const suspects = new Set(attempts);
  if (suspects.size < most) return false;
  // An attempt that was still at work before this one began may have killed its worker since.
  let old: number | undefined;
  const areCleared = async (): Promise<boolean> => {
    const events = await recentEvents();
    old ??= Number(events[0]?.eventId ?? 0);
    for (const { eventId, workflowExecutionSignaledEventAttributes: signal } of events) {
      if (signal?.signalName !== NEWS_SIGNAL) continue;
      const alive = valueAt(await firstValueIn(context.client, signal.input), ['alive']) as ActivityNews['alive'];
      if (alive?.activityId === context.info.activityId && (alive.hasEnded || Number(eventId) > old))
        suspects.delete(alive.attempt);
    }
    return suspects.size < most;
  };
  return !(await poll(areCleared, { everyMs: POLL_MS, patienceMs: PATIENCE_MS, signal: context.cancellationSignal }));
}
