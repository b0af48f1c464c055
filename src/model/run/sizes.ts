/** The numbers that decide which commands a workflow issues. A run gets them at admission and keeps them. */
export interface Sizes {
  /** The most quick steps of one level in one activity, and the most levels. */
  quickBatch: number;
  /** The most quick steps in an activity that runs several levels in a row. */
  quickStepsAhead: number;
  /** How many quick steps run at once in one slot of the run's concurrency. */
  quickPerSlot: number;
  /** Up to this many slow steps get an activity each. Beyond it, the activities would cost more than the steps. */
  slowSolos: number;
  /** The most slow steps in one activity. */
  slowBatch: number;
  /** The most activities at once that only wait for a target. */
  waitingSolos: number;
  /** The most stuck steps that one activity polls. */
  watchBatch: number;
  /** The most nodes of a pass whose bookkeeping is first tried in local activities. */
  localNodes: number;
  /** The events after which a run continues as new: well below the 51,200 at which Temporal ends a workflow. */
  longestHistory: number;
}

/** For runs that were admitted without sizes. Their histories replay only with these values, so never change one. */
export const DEFAULT_SIZES: Readonly<Sizes> = {
  quickBatch: 1000,
  quickStepsAhead: 1000,
  quickPerSlot: 1,
  slowSolos: 32,
  slowBatch: 250,
  waitingSolos: 200,
  watchBatch: 1000,
  localNodes: 0,
  longestHistory: 4000,
};

/** For new runs. To tune a size, override it here. */
export const CURRENT_SIZES: Readonly<Sizes> = { ...DEFAULT_SIZES, quickStepsAhead: 5000, localNodes: 10_000 };

/** For a run that is given no concurrency. A quick step mostly waits for one answer, so more of them fit than of programs. */
export const DEFAULT_CONCURRENCY = { slots: 32, quickPerSlot: 2 };
