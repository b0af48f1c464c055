/** An error that a retry cannot fix. Any other error is retried. */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** Also compares the error's name, because a user's provider may import another copy of this package. */
export const isPermanent = (error: unknown): boolean =>
  error instanceof PermanentError || (error as Error)?.name === 'PermanentError';

/** Whether the error is of a kind that code runs into, and does not throw on purpose. */
export const looksLikeBug = (error: unknown): boolean =>
  [TypeError, ReferenceError, RangeError, SyntaxError].some((bug) => error instanceof bug);
