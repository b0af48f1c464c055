import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import { at } from '../../model/core/index.js';
import { isOver, type StepResult } from '../../model/plan/index.js';
import type { StepsRequest, StoredPlan } from '../../model/run/index.js';
import { readRecords, readSteps, type StepState } from '../../store/index.js';
import { type ActivityAttempt, STEP_FAILED, STILL_STUCK } from '../retries.js';
import type { Runtime } from '../runtime.js';
import { checkPauseMs } from '../watches.js';
import type { Interrupts } from './calls.js';
import { fitted, REASONS_CHARACTERS } from './reasons.js';
import { Stage, type StageContext } from './stage.js';
import { StageWrites } from './stage-writes.js';
import { runInSlices } from './wide-stage.js';

const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 30_000;
// Many stuck things go within seconds, and the first checks find that out without a watch.
const WATCH_FROM_CHECK = 3;
// Progress and notifications follow a batch's results, so one that has done this much leaves its later stages to the next.
const REPORT_AFTER = { steps: 1000, ms: 5000 };

/**
 * The activity that runs steps. The store counts their attempts, not Temporal, so that a crash or a database outage uses
 * up none. A failure that will be retried is still thrown: Temporal then waits out the backoff and shows the reason.
 */
export async function runSteps(
  runtime: Runtime,
  request: StepsRequest,
  attempt: ActivityAttempt,
): Promise<StepResult[]> {
  const { run, pass, phase, stages, mode } = request;
  const { client, info } = Context.current();
  if (mode !== 'watch') await attempt.showInterruptions();
  const plan = await runtime.plans.get(pass.plan);
  async function retryLater({ node, reason, failures }: StepState): Promise<ApplicationFailure> {
    const orphan =
      phase === 'delete' && (await readRecords(runtime.store.db, run.installation, [at(plan.orphans, node)]));
    const [item] = orphan ? orphan.values() : [plan.applies[node]?.item];
    const error = `${at(plan.graphs[phase], node).name}: ${reason}`;
    return ApplicationFailure.create({
      // Temporal's UI counts its own attempts, which have no limit.
      message: `Attempt ${failures} of ${item?.attempts ?? plan.options.attempts} failed. ${error}`,
      details: [error],
      type: STEP_FAILED,
      category: ApplicationFailureCategory.BENIGN,
      nextRetryDelay: Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (failures - 1)),
    });
  }
  if (mode === 'solo' && info.attempt === 1) {
    const [state] = (
      await readSteps(runtime.store.db, { run: run.id, pass: pass.number, phase }, stages.flat())
    ).values();
    // The step has just failed in a batch, so back off before its second attempt.
    if (state?.outcome === 'retrying' && state.failures > 0 && !state.request) throw await retryLater(state);
  }

  const recorded = new Map<number, StepState>();
  attempt.progress = () => ({ done: recorded.size, of: stages.flat().length });
  const stopped = await withInterrupts(runtime, async (interrupts) => {
    const writes = new StageWrites(runtime.store, run.installation);
    await runStages(runtime, plan, {
      request,
      interrupts,
      states: recorded,
      writes,
      onBegun: () => attempt.recovered(),
      onStillPending(type, thing) {
        const watch = runtime.providers.get(type)?.watch;
        if (!watch || info.attempt < WATCH_FROM_CHECK) return;
        runtime.watches.keep(client, run.workflowId, thing.key, (signal) => watch(thing, signal));
      },
    }).finally(() => writes.flush());
    return interrupts.stop.aborted;
  });

  const states = stages.flat().flatMap((node) => recorded.get(node) ?? []);
  const [first] = states;
  if (mode === 'solo' && first?.outcome === 'retrying' && !stopped) throw await retryLater(first);
  if (mode === 'watch' && !first && !stopped) {
    const message = 'Still waiting. The run goes on by itself once one of these is gone.';
    const category = ApplicationFailureCategory.BENIGN;
    throw ApplicationFailure.create({
      message,
      type: STILL_STUCK,
      category,
      nextRetryDelay: checkPauseMs(info.attempt),
    });
  }
  const room = REASONS_CHARACTERS / states.filter(({ reason }) => reason).length;
  return states.map(({ node, outcome, reason, cause, watch }) =>
    reason && isOver(outcome) ? { node, outcome, ...fitted({ reason, cause }, room), watch } : { node, outcome },
  );
}

/** Runs one stage after another, for as long as all their steps succeed. */
async function runStages(runtime: Runtime, plan: StoredPlan, context: StageContext): Promise<void> {
  const { run, stages, width } = context.request;
  const { stop } = context.interrupts;
  const began = Date.now();
  let [since, done] = [began, 0];
  for (const nodes of stages) {
    let hasWaited = false;
    const goal = done + nodes.length;
    await runInSlices(nodes, width, stop, async (own, slots, beginNext) => {
      const slice = new Stage({ runtime, run, plan, since }, own, context);
      await slice.run(slots, beginNext, own.length === nodes.length);
      hasWaited ||= slice.hasWaited;
      if (slice.isDone) done += own.length;
    });
    if (hasWaited) since = Date.now();
    if (stop.aborted || done < goal) break;
    if (done >= REPORT_AFTER.steps && Date.now() - began >= REPORT_AFTER.ms) break;
  }
}

/** A cancellation lets the steps in flight finish. They are aborted only when a worker's shutdown grace period ends. */
async function withInterrupts<T>({ stopping }: Runtime, work: (interrupts: Interrupts) => Promise<T>): Promise<T> {
  const context = Context.current();
  const [stop, abort] = [new AbortController(), new AbortController()];
  const onStop = (): void => {
    stop.abort();
    if (context.cancellationDetails?.workerShutdown) abort.abort();
  };
  const sources = [stopping, context.cancellationSignal];
  setMaxListeners(0, stopping);
  for (const source of sources) {
    if (source.aborted) onStop();
    source.addEventListener('abort', onStop);
  }
  try {
    return await work({ stop: stop.signal, abort: abort.signal });
  } finally {
    for (const source of sources) source.removeEventListener('abort', onStop);
  }
}
