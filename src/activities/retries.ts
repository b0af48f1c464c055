import { Context } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { isPermanent, looksLikeBug } from '../model/core/index.js';
import { isUnreadable, refusesData } from '../store/index.js';
import { type OutsideWait, watchingWaits } from '../support/index.js';
import { keepBeating } from './heartbeats.js';
import { tellWorkflow } from './news.js';
import { PlanningError } from './planning/expand.js';
import { publicReason } from './steps/reasons.js';
import { haveDied, provingAlive } from './survivors.js';

/** The type of the failure by which a step that is still stuck asks to be checked again. The run shows it as stuck. */
export const STILL_STUCK = 'StillStuck';
/** The type of the failure by which a step asks for its next attempt. Its detail is the error that the run shows. */
export const STEP_FAILED = 'StepFailed';

// Once an attempt has lasted this long, the previous attempt's error is no longer shown.
const RECOVERED_AFTER_MS = 15_000;
const INTERRUPTIONS_SHOWN_FROM = 2;
const WAIT_SHOWN_AFTER_MS = 10_000;
const MOST_REMEMBERED = 20;

/** What an attempt leaves in its heartbeats for the next attempt, which may be on another worker. */
interface Memory {
  /** The error that the workflow is showing for this activity. */
  shown?: string;
  /** The last attempt that ended with an error, as opposed to a timeout, and that error. */
  failedAttempt?: number;
  error?: string;
  /** The error was a step's own. It stays on show during the step's next attempt. */
  isOfStep?: boolean;
  /** How many attempts have ended with a `PlanningError`. */
  failedPlans?: number;
  /** The attempts that began their work after an interruption. */
  begun?: number[];
}

export const failedPlans = (): number =>
  (Context.current().info.heartbeatDetails as Memory | undefined)?.failedPlans ?? 0;

export interface RetryRules<T> {
  /** Ends the work for an error that retrying cannot mend. */
  giveUp(reason: string): Promise<T>;
  /** For work on a user's input: give up once this many workers have died of it. By default, never. */
  mostDeaths?: number;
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
  readonly #waits = new Map<OutsideWait, number>();
  #wait: string | undefined;

  /** `call` is the workflow's number for this activity. It is undefined if an earlier version scheduled the activity. */
  constructor(readonly call: number | undefined) {
    const { shown, failedAttempt, error, isOfStep, failedPlans, begun }: Memory =
      this.#context.info.heartbeatDetails ?? {};
    this.#memory = { shown, failedAttempt, error, isOfStep, failedPlans, begun };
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
    const stopBeating = keepBeating(() => {
      beat();
      // A step announces its own long waits.
      this.#showWait(rules.mostDeaths === undefined ? Infinity : WAIT_SHOWN_AFTER_MS);
    });
    const recovery = setTimeout(() => this.#wait ?? this.#show(undefined), RECOVERED_AFTER_MS);
    try {
      return await this.#orGiveUp(() => watchingWaits(this.#waits, work), rules);
    } catch (error) {
      clearTimeout(recovery);
      const isFinal = error instanceof CancelledFailure || (error instanceof ApplicationFailure && error.nonRetryable);
      if (isFinal) throw error;
      const isStuck = error instanceof ApplicationFailure && error.type === STILL_STUCK;
      // Temporal Cloud bills each heartbeat, so the checks of a stuck run send one only if it has something new.
      if (isStuck && !this.#memory.error) throw error;
      const isOfStep = error instanceof ApplicationFailure && error.type === STEP_FAILED;
      const text = isStuck ? undefined : describe(isOfStep ? error.details?.[0] : error);
      Object.assign(this.#memory, { failedAttempt: this.#context.info.attempt, error: text, isOfStep });
      if (error instanceof PlanningError) this.#memory.failedPlans = (this.#memory.failedPlans ?? 0) + 1;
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

  async #orGiveUp<T>(work: () => Promise<T>, { giveUp, mostDeaths }: RetryRules<T>): Promise<T> {
    if (mostDeaths !== undefined && (await this.#hasKilled(mostDeaths))) {
      return giveUp(
        `${mostDeaths} workers in a row died while planning it. ` +
          'If they ran out of memory, split the installation or give them more',
      );
    }
    try {
      return await (mostDeaths === undefined ? work() : provingAlive(work));
    } catch (error) {
      const text = describe(error);
      if (isPermanent(error) || isUnreadable(error)) return giveUp(text);
      if (refusesData(error)) return giveUp(`the store refuses the data: ${text}`);
      // A library can throw one of these for a passing cause, so it counts as a bug only if it repeats.
      const isBug = looksLikeBug(error) && text === this.#memory.error;
      if (isBug) return giveUp(`Coppice or a provider has a bug: ${text}`);
      throw error;
    }
  }

  /**
   * An attempt may time out without having reached any worker, so each notes that it has begun. The first does not, to
   * save the usual run a request.
   */
  async #hasKilled(most: number): Promise<boolean> {
    if (this.interruptions === 0) return false;
    const { client, info } = this.#context;
    const { failedAttempt = 0, begun = [] } = this.#memory;
    const earlier = begun.filter((attempt) => attempt > failedAttempt);
    await this.showInterruptions();
    if (await haveDied([failedAttempt + 1, ...earlier], most)) return true;
    this.#memory.begun = [...earlier, info.attempt].slice(-MOST_REMEMBERED);
    await client.activity.heartbeat(info.taskToken, this.#memory);
    return false;
  }

  /** Shows what the attempt has been waiting for since `afterMs` ago, or what needs a person. */
  #showWait(afterMs: number): void {
    const all = [...this.#waits];
    const [wait] =
      all.find(([{ needsPerson }]) => needsPerson) ?? all.find(([, at]) => Date.now() - at >= afterMs) ?? [];
    const text = wait && publicReason(`waiting for ${wait.subject}`, []);
    if (text === this.#wait) return;
    this.#wait = text;
    void this.#show(text, text !== undefined);
  }

  async #show(error: string | undefined, isWait = false): Promise<void> {
    const { call } = this;
    if (call === undefined || error === this.#memory.shown) return;
    const retry = { call, error, ...(isWait && { isWait }) };
    if (await tellWorkflow({ retry }, this.#context)) this.#memory.shown = error;
  }
}

function describe(error: unknown): string {
  const { message, code, name } = Object(error) as NodeJS.ErrnoException;
  return publicReason(message || code || name || String(error), []);
}
