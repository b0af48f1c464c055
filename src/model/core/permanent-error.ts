/** An error that a retry cannot fix. Any other error is retried. */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** Also compares the error's name, because a user's provider may import another copy of this package. */
export const isPermanent = (error: unknown): boolean =>
  error instanceof PermanentError || (error as Error)?.name === 'PermanentError';
