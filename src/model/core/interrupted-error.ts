/** The worker had to stop a step, which says nothing about the item. It uses up no attempt. */
export class InterruptedError extends Error {
  override name = 'InterruptedError';
}

export const wasInterrupted = (error: unknown): boolean =>
  error instanceof InterruptedError || (error instanceof Error && wasInterrupted(error.cause));
