import type { JsonPath } from './json.js';

/** A fault in the input, or a check that refuses the input. A run with a problem changes nothing. */
export interface Problem {
  /** Names the item, then what is wrong, then what to do. */
  message: string;
  /** Where in the installation's JSON the fault is; two places for a duplicate. */
  at?: JsonPath[];
  /** `at` as `file:line`. Only the client, which read the files, can fill it in. */
  where?: string[];
}

export interface Explained {
  item: string;
  reason: string;
}
