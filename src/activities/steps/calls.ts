import { setTimeout as sleep } from 'node:timers/promises';
import type { LimitFunction } from 'p-limit';
import { at, type Json, valueAt } from '../../model/core/index.js';
import type { StepsRequest } from '../../model/run/index.js';
import type { Subject } from '../../providers/contract/index.js';
import type { StepState } from '../../store/index.js';
import { type AttemptContext, attempt } from './attempt.js';
import { Deadlines } from './deadlines.js';
import type { Operation, Verdict, Work } from './operation.js';

/** About what Temporal and the store take for an activity that waits for one step. */
const ACTIVITY_MS = 40;
const POLL_EVERY_MS = 250;

/** The two ways to end a stage early. */
export interface Interrupts {
  /** Start no more steps and stop polling, but let the provider calls in flight finish. */
  stop: AbortSignal;
  /** Also abort the provider calls in flight. */
  abort: AbortSignal;
}

export interface CallsContext extends Pick<AttemptContext, 'rules' | 'lock' | 'waits'> {
  work: Work;
  request: StepsRequest;
  interrupts: Interrupts;
  /** The states that earlier attempts have left. */
  known: ReadonlyMap<number, StepState>;
  slots: LimitFunction;
  /** Called whenever a slot is free for the next slice. */
  beginNext(): void;
  onVerdict(operation: Operation, verdict: Verdict): void;
  /** Called for a stuck thing that is still pending. */
  onStillPending(type: string, thing: Subject<unknown>): void;
}

/** Calls a stage's providers. Returns the operations that never started, because it was stopped or lost its lock. */
export async function callProviders(operations: Operation[], stage: CallsContext): Promise<Operation[]> {
  const { work, request, interrupts, known, slots, beginNext, rules, lock, waits } = stage;
  const { store, onAttempt } = work.runtime;
  const { mode, phase } = request;
  const hashes = operations.flatMap(({ record }) => [record.spec, record.values]);
  const blobs = await store.blobs.getAll<Json>(store.db, hashes);
  const deadlines = new Deadlines();
  const stopPolling = mode === 'solo' ? interrupts.stop : AbortSignal.abort();
  const context = { rules, lock, waits, stopPolling, deadlines, blobs };
  const mustStop = (): boolean => interrupts.stop.aborted || lock.isLost();
  /** The steps that this batch may poll again, with their last verdicts. */
  const pending = new Map<Operation, Verdict>();

  async function call(operation: Operation, earlier?: Verdict): Promise<void> {
    const { node } = operation;
    const began = performance.now();
    if (mode !== 'watch') waits.begin(node, known.get(node));
    const verdict = await attempt(work, operation, known.get(node)?.finalizer, context);
    beginNext();
    if (!verdict) return;
    waits.note(node, verdict);
    verdict.answer ??= earlier?.answer;
    stage.onVerdict(operation, verdict);
    const { type, key, name, handle, uid, spec = '' } = operation.record;
    if (verdict.outcome === 'pending') {
      if (mode === 'watch')
        stage.onStillPending(type, { key, name, spec: valueAt(blobs.get(spec), ['spec']), handle, uid });
      if (mode === 'batch' && at(work.plan.graphs[phase], node).kind === 'quick') pending.set(operation, verdict);
      if (earlier) return;
    }
    const outcome = verdict.outcome === 'error' ? 'failed' : verdict.outcome;
    onAttempt?.({ type, phase, outcome, milliseconds: performance.now() - began });
  }

  async function callAgain([operation, earlier]: [Operation, Verdict]): Promise<void> {
    pending.delete(operation);
    // A person can skip a step that has been announced, and only the next activity would carry that out.
    if (mustStop() || waits.isAnnounced(operation.node)) return;
    operation.underWay = true;
    await call(operation, earlier);
  }

  const abortAll = (): void => deadlines.abortAll();
  for (const signal of [interrupts.abort, lock.lost]) signal.addEventListener('abort', abortAll);
  try {
    const unstarted: Operation[] = [];
    const calling = slots.map(operations, async (each) => (mustStop() ? unstarted.push(each) : call(each)));
    // A slice that cannot fill the slots must not keep the next one waiting for a slow call.
    if (operations.length < slots.concurrency) beginNext();
    await calling;
    // Pending steps are polled for no longer than an activity for each of them would take. So a few go straight to their
    // own, and many that end soon need none.
    for (const began = Date.now(); Date.now() + POLL_EVERY_MS - began < pending.size * ACTIVITY_MS; ) {
      await sleep(POLL_EVERY_MS);
      await slots.map([...pending], callAgain);
    }
    return unstarted;
  } finally {
    interrupts.abort.removeEventListener('abort', abortAll);
  }
}
