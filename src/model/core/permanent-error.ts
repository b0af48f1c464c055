/** An error that trying again cannot mend. Any other error is retried. */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** By name, since a user's provider may import another copy of this package. */
export const isPermanent = (error: unknown): boolean =>
  error instanceof PermanentError || (error as Error)?.name === 'PermanentError';
