import { Context } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { isPermanent } from '../model/core/index.js';
import { isUnreadable, refusesData } from '../store/index.js';
import { keepBeating } from './heartbeats.js';
import { tellWorkflow } from './news.js';
import { publicReason } from './steps/reasons.js';

/** The type of the failure by which a step that is still stuck asks to be checked again. The run shows it as stuck. */
export const STILL_STUCK = 'StillStuck';
/** The type of the failure by which a step asks for its next attempt. */
export const STEP_FAILED = 'StepFailed';

// Once an attempt has lasted this long, the previous attempt's error is no longer shown.
const RECOVERED_AFTER_MS = 15_000;
const INTERRUPTIONS_SHOWN_FROM = 2;
const BUGS = [TypeError, ReferenceError, RangeError, SyntaxError];

/** What an attempt leaves in its heartbeats for the next attempt, which may be on another worker. */
interface Memory {
  /** The error that the workflow is showing for this activity. */
  shown?: string;
  /** The last attempt that ended with an error, as opposed to a timeout, and that error. */
  failedAttempt?: number;
  error?: string;
  /** The error was a step's own. It stays on show during the step's next attempt. */
  isOfStep?: boolean;
}

export interface RetryRules<T> {
  /** Ends the work for an error that retrying cannot mend. */
  giveUp(reason: string): Promise<T>;
  /** Give up after this many attempts in a row whose worker died or froze. By default, never. */
  mostInterruptions?: number;
}

/**
 * One attempt of an activity. It heartbeats, shows an error that will be retried as the run's reason, and gives up on an
 * error that cannot pass.
 */
export class ActivityAttempt {
  /** Returns figures to add to each heartbeat, for the Temporal UI. */
  progress: (() => object) | undefined;
  readonly #context = Context.current();
  readonly #memory: Memory;

  /** `call` is the workflow's number for this activity. It is undefined if an earlier version scheduled the activity. */
  constructor(readonly call: number | undefined) {
    const { shown, failedAttempt, error, isOfStep }: Memory = this.#context.info.heartbeatDetails ?? {};
    this.#memory = { shown, failedAttempt, error, isOfStep };
  }

  /** How many attempts in a row, just before this one, reported no error because their worker died or froze. */
  get interruptions(): number {
    // A local activity has no heartbeats in which to remember its errors.
    if (this.#context.info.isLocal) return 0;
    return this.#context.info.attempt - 1 - (this.#memory.failedAttempt ?? 0);
  }

  async run<T>(work: () => Promise<T>, rules: RetryRules<T>): Promise<T> {
    const beat = (): void => {
      if (!this.#context.info.isLocal) this.#context.heartbeat({ ...this.progress?.(), ...this.#memory });
    };
    const stopBeating = keepBeating(beat);
    const recovery = setTimeout(() => this.#show(undefined), RECOVERED_AFTER_MS);
    try {
      return await this.#orGiveUp(work, rules);
    } catch (error) {
      clearTimeout(recovery);
      const isFinal = error instanceof CancelledFailure || (error instanceof ApplicationFailure && error.nonRetryable);
      if (isFinal) throw error;
      const isStuck = error instanceof ApplicationFailure && error.type === STILL_STUCK;
      // Temporal Cloud bills each heartbeat, so the checks of a stuck run send one only if it has something new.
      if (isStuck && !this.#memory.error) throw error;
      const text = isStuck ? undefined : describe(error);
      const isOfStep = error instanceof ApplicationFailure && error.type === STEP_FAILED;
      Object.assign(this.#memory, { failedAttempt: this.#context.info.attempt, error: text, isOfStep });
      await this.#show((error as Error)?.name === 'AbortError' ? undefined : text);
      beat();
      throw error;
    } finally {
      stopBeating();
      clearTimeout(recovery);
    }
  }

  /** Removes a store outage from the run's reason. Call it once the store has answered. */
  recovered(): void {
    if (!this.#memory.isOfStep && this.interruptions < INTERRUPTIONS_SHOWN_FROM) void this.#show(undefined);
  }

  /** Shows that the workers that take this activity keep dying, which no error would. */
  async showInterruptions(): Promise<void> {
    if (this.interruptions < INTERRUPTIONS_SHOWN_FROM) return;
    await this.#show(`the worker died or froze during the last ${this.interruptions} attempts; see its log`);
  }

  async #orGiveUp<T>(work: () => Promise<T>, { giveUp, mostInterruptions }: RetryRules<T>): Promise<T> {
    if (mostInterruptions !== undefined && this.interruptions >= mostInterruptions) {
      return giveUp(
        `${this.interruptions} workers in a row died or froze while planning it. ` +
          'If they ran out of memory, split the installation or give them more',
      );
    }
    try {
      return await work();
    } catch (error) {
      const text = describe(error);
      if (isPermanent(error) || isUnreadable(error)) return giveUp(text);
      if (refusesData(error)) return giveUp(`the store refuses the data: ${text}`);
      // A library can throw one of these for a passing cause, so it counts as a bug only if it repeats.
      const isBug = BUGS.some((bug) => error instanceof bug) && text === this.#memory.error;
      if (isBug) return giveUp(`Coppice or a provider has a bug: ${text}`);
      throw error;
    }
  }

  async #show(error: string | undefined): Promise<void> {
    const { call } = this;
    if (call === undefined || error === this.#memory.shown) return;
    if (await tellWorkflow({ retry: { call, error } }, this.#context)) this.#memory.shown = error;
  }
}

function describe(error: unknown): string {
  const { message, code, name } = Object(error) as NodeJS.ErrnoException;
  return publicReason(message || code || name || String(error), []);
}
