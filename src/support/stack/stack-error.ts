/** The embedded stack cannot be used. The message is for the user, and says what to do. */
export class StackError extends Error {
  override name = 'StackError';
}

export const asStackError = (error: unknown): StackError =>
  error instanceof StackError
    ? error
    : new StackError(`The embedded stack cannot start. ${(error as Error).message}`, { cause: error });
