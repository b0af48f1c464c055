// Recorded histories have these shapes, so a field is only ever added.

/**
 * Why a run makes a plan.
 * - `update`: for the input, or for a destroy. Every run starts with this pass.
 * - `rollback`: to return to the declarations from before the run.
 * - `replan`: the applies have changed what must be deleted, so the pass before is planned again.
 * - `follow-up`: other installations have handed orphans to this one since the last plan.
 */
export type PassKind = 'update' | 'rollback' | 'replan' | 'follow-up';

/** What a pass is to plan. */
export interface PassRequest {
  kind: PassKind;
  /** Counted from 1, with no gaps: one more than the number of plans that the run has committed. */
  number: number;
  /** For a `replan`: the kind of the pass whose work it goes on with. */
  continues?: Exclude<PassKind, 'replan'>;
  /** The id of the plan that a person has approved. */
  approved?: string;
  /** For a rollback and its replans: whether a person asked for it, and why it began. */
  rollback?: { requested: boolean; reason: string };
}

/** A pass whose plan is committed. */
export interface PassRef {
  /** Counted from 1. */
  number: number;
  /** The hash of the stored plan. */
  plan: string;
}

export const FIRST_PASS: PassRequest = { kind: 'update', number: 1 };

/** Returns the kind of the pass, or for a replan the kind of the pass that it continues. */
export const purposeOf = ({ kind, continues = 'update' }: PassRequest): Exclude<PassKind, 'replan'> =>
  kind === 'replan' ? continues : kind;
