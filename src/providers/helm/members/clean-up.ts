import { phasesOf } from '../record/manifest.js';
import type { Contents } from './declare.js';

/** For a base. A pre-delete hook may remove what the release's own controller has made. */
export const cleanUpFacts = (contents: Contents | undefined): { cleansUp?: true } =>
  contents?.hooks.some(({ object }) => phasesOf(object).includes('pre-delete')) ? { cleansUp: true } : {};
