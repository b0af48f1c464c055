import type { Problem } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { Refusal } from '../../model/run/index.js';

/** Thrown to refuse a request. The client gets the refusal as its answer, and the activity is not retried. */
export class Refused extends Error {
  override name = 'Refused';

  constructor(readonly refusal: Refusal) {
    super('refused');
  }
}

export const refuse = (message: string, code?: Problem['code']): Refused =>
  new Refused({ problems: [{ code, message }] });

export const noRun = (message: string): Refused => new Refused({ error: 'no-run', message });

export const noLiveRun = (name: string): Refused => noRun(`no run of ${name} is under way or waiting`);

export const unknownInstallationProblem = (name: string): Problem => ({
  code: 'unknown-installation',
  message: `there is no installation ${quote(name)}; "coppice list" shows those there are`,
});

export const unknownInstallation = (name: string): Refused =>
  new Refused({ error: 'unknown-installation', message: unknownInstallationProblem(name).message });
