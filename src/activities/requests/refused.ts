import { quote } from '../../model/input/index.js';
import type { Refusal } from '../../model/run/index.js';

/** Thrown to refuse a request. The client gets the refusal as its answer, and the activity is not retried. */
export class Refused extends Error {
  override name = 'Refused';

  constructor(readonly refusal: Refusal) {
    super('refused');
  }
}

export const refuse = (message: string): Refused => new Refused({ problems: [{ message }] });

export const unknownInstallation = (name: string): Refused =>
  new Refused({
    error: 'unknown-installation',
    message: `there is no installation ${quote(name)}; "coppice list" shows those there are`,
  });
