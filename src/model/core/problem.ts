import type { Cause } from './cause.js';
import type { JsonPath } from './json.js';

/** What kind of problem it is, for programs. Codes are only ever added. */
export type ProblemCode =
  | 'invalid-input'
  | 'unknown-installation'
  | 'unknown-revision'
  | 'missing-secret'
  | 'out-of-scope'
  | 'needs-adopt'
  | 'apply-refused'
  | 'cluster-changed'
  | 'plan-changed'
  | 'request-conflict'
  | 'run-under-way'
  | 'nothing-to-do';

/** A fault in the input, or a check that refuses the input. A run with a problem changes nothing. */
export interface Problem {
  /** Reports and errors always have it. It defaults to `invalid-input`. */
  code?: ProblemCode;
  /** Names the item, then what is wrong, then what to do. */
  message: string;
  /** Where in the installation's JSON the fault is; two places for a duplicate. */
  at?: JsonPath[];
  /** `at` as `file:line`. Only the client, which read the files, can fill it in. */
  where?: string[];
}

export const REQUEST_CONFLICT: Problem = {
  code: 'request-conflict',
  message: 'the request id was used before, with another input or other options; use a new id for a new request',
};

export const withCode = ({ code = 'invalid-input', ...problem }: Problem): Problem => ({ code, ...problem });

export interface Explained {
  item: string;
  reason: string;
  cause?: Cause;
}
